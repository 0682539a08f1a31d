"""Fixtures of the live tests, and the choice of runtime for each. See tests/README.md."""

import os
import sys
import zlib
from typing import Iterator

import pytest

pytest.register_assert_rewrite("harness")

from harness import CURRENT, SHARED_TRACES, Lab, Runtime, find_runtimes  # noqa: E402
from harness.browser import BROWSERS, Browser, BrowserPool  # noqa: E402
from harness.runtimes import MATRIX, latest_patch  # noqa: E402

LATEST = "-latest"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--all-runtimes", action="store_true", help="run each test on every runtime that it applies to")
    parser.addoption("--large", action="store_true", help="also run the tests that need large downloads or builds")
    parser.addoption("--latest-patches", action="store_true", help="use the latest patches of 8, 9 and 10 throughout")
    parser.addoption("--browser", choices=BROWSERS, help="run the browser tests in this one alone")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "runtimes(*majors, each=False): the .NET versions that a test applies to")
    config.addinivalue_line("markers", "smoke: always also on .NET 11, and with --large on the latest patches")
    config.addinivalue_line("markers", "each_browser: always run the test in Firefox as well as Chromium")
    config.addinivalue_line("markers", "large: needs a large download or build, so only `make test-all` runs it")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not config.getoption("--large"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("large")])
        items[:] = [item for item in items if not item.get_closest_marker("large")]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    for fixture, scope, owner in (("runtime", "function", metafunc.function), ("module_runtime", "module",
                                                                               metafunc.module)):
        if fixture in metafunc.fixturenames:
            chosen = _runtimes_for(metafunc, owner.__name__)
            metafunc.parametrize(fixture, chosen, ids=[f"net{name}" for name in chosen], indirect=True, scope=scope)
    if "browser" in metafunc.fixturenames:
        metafunc.parametrize("browser", _browsers_for(metafunc), indirect=True)


def _runtimes_for(metafunc: pytest.Metafunc, owner: str) -> list[str]:
    """Major versions, as "9", or as "9-latest" for the latest patch."""
    option = metafunc.config.getoption
    marker = metafunc.definition.get_closest_marker("runtimes")
    majors = list(marker.args if marker else MATRIX)
    newer = [major for major in majors if major > max(CURRENT)]
    is_smoke = metafunc.definition.get_closest_marker("smoke")
    chosen = majors
    if not option("--all-runtimes"):
        usual = [major for major in majors if major not in newer] or newer
        chosen = usual if marker and marker.kwargs.get("each") else [_pick(usual, owner)]
        chosen += [major for major in newer if is_smoke and major not in chosen]
    names = [f"{major}{LATEST if option('--latest-patches') and major in CURRENT else ''}" for major in chosen]
    patches = [f"{major}{LATEST}" for major in majors if major in CURRENT and is_smoke and option("--large")]
    return [sys.intern(name) for name in dict.fromkeys(names + patches)]  # pytest keeps a fixture for the same object


def _browsers_for(metafunc: pytest.Metafunc) -> list[str]:
    if metafunc.config.getoption("--browser"):
        return [metafunc.config.getoption("--browser")]
    each = metafunc.config.getoption("--all-runtimes") or metafunc.definition.get_closest_marker("each_browser")
    return BROWSERS if each else BROWSERS[:1]


def _pick(majors: list[int], name: str) -> int:
    """Spreads the tests over the installed runtimes, the same way in every run."""
    installed = [major for major in majors if major in find_runtimes()] or majors
    return installed[zlib.crc32(name.encode()) % len(installed)]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport() -> Iterator[None]:
    report = (yield).get_result()
    # The public traces are no part of a clone, and nothing installs them.
    if report.skipped and os.environ.get("CI") == "true" and str(SHARED_TRACES) not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"CI must run every test, but: {report.longrepr}"


def _installed(name: str) -> Runtime:
    major = int(name.removesuffix(LATEST))
    if name.endswith(LATEST):
        return latest_patch(major)
    if major not in find_runtimes():
        pytest.skip(f".NET {major} is not installed")
    return find_runtimes()[major]


@pytest.fixture
def runtime(request: pytest.FixtureRequest) -> Runtime:
    return _installed(request.param)


@pytest.fixture(scope="module")
def module_runtime(request: pytest.FixtureRequest) -> Runtime:
    return _installed(request.param)


@pytest.fixture
def full_size(request: pytest.FixtureRequest) -> bool:
    """Whether there is time for a test's long form."""
    return request.config.getoption("--all-runtimes")


@pytest.fixture
def lab() -> Iterator[Lab]:
    with Lab(verbose=True) as opened:
        yield opened


@pytest.fixture(scope="module")
def module_lab() -> Iterator[Lab]:
    with Lab(verbose=True) as opened:
        yield opened


@pytest.fixture(scope="module")
def browser_pool() -> Iterator[BrowserPool]:
    with BrowserPool() as pool:
        yield pool


@pytest.fixture
def browser(request: pytest.FixtureRequest, browser_pool: BrowserPool) -> Browser:
    return browser_pool.get(request.param)
