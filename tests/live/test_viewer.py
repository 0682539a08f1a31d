"""The HTML output in a real browser. The steps and their expectations are in tests/browser/viewer.js."""

from pathlib import Path

import pytest

from harness import Lab, Runtime
from harness.browser import Browser, large_profile, page_with, profile_of, record_page

MAIN = "System.Threading.Thread.Start;Shop.Program.Main"
SHOP = {
    "System.Threading.Thread.Start": 50,
    f"{MAIN};Shop.Cart.Price": 150,
    f"{MAIN};Shop.Cart.Price;System.String.Concat": 400,
    f"{MAIN};Shop.Tree.Walk;Shop.Tree.Walk": 300,
    f"{MAIN};Shop.Tree.Walk;Shop.Tree.Walk;System.String.Concat": 100,
}
STRINGS = {f"{MAIN};Shop.Cart.Price;System.String.Concat;new System.String": 3, f"{MAIN};new System.String": 1}


@pytest.fixture(scope="module")
def recorded(module_lab: Lab, module_runtime: Runtime) -> Path:
    return record_page(module_lab, module_runtime)


@pytest.fixture(scope="module")
def shop(recorded: Path) -> str:
    cpu = profile_of(SHOP, warnings=["Some events were lost."])
    alloc = profile_of(STRINGS, type="alloc", unit="bytes")
    exceptions = profile_of({}, type="exceptions", unit="throws")
    return page_with(recorded, "shop", cpu, alloc, exceptions)


@pytest.mark.parametrize("steps", ["tableSumsAndSorts", "graphZoomsSearchesAndInverts", "keyboardIsEnough",
                                   "aMethodThatIsFoldedAwayIsExplained"])
def test_viewer(shop: str, browser: Browser, steps: str) -> None:
    browser.run("viewer", steps, shop)


def test_my_code_only_folds_the_runtimes_frames(recorded: Path, browser: Browser) -> None:
    cpu = profile_of({f"{MAIN};Shop.Cart.Price": 100, f"{MAIN};Shop.Cart.Price;[JIT]": 200,
                      f"{MAIN};Shop.Cart.Price;[write barrier]": 300, "[thread .NET Tiered Com];[JIT]": 400})
    browser.run("viewer", "runtimeFramesAreFolded", page_with(recorded, "runtime", cpu) + "#mine=1")


def test_a_method_that_is_twice_in_a_stack_has_all_its_callers(recorded: Path, browser: Browser) -> None:
    cpu = profile_of({"Shop.Api.Get;Shop.Json.Write": 100, "Shop.Api.Get;Shop.Json.Write;Shop.Order.Lines": 200,
                      "Shop.Api.Get;Shop.Json.Write;Shop.Order.Lines;Shop.Json.Write": 700})
    browser.run("viewer", "everyCallerCounts", page_with(recorded, "twice", cpu))


def test_a_link_highlights_one_of_overlapping_lines(recorded: Path, browser: Browser) -> None:
    lines = [[30, 33, 1, 10**7, ""], [31, 31, 1, 9 * 10**7, ""]]
    source = {"name": "Shop.Cart.Price", "module": "Shop", "path": "Cart.cs", "link": "", "lines": lines}
    cpu = profile_of({"Shop.Cart.Price": 100}, sources=[source])
    browser.run("lines", "aLinkNamesALine", page_with(recorded, "overlapping", cpu))


def test_a_comparison_leads_with_the_largest_change(recorded: Path, browser: Browser) -> None:
    noise = {"value": 10**7, "count": 1, "error": 0}  # a sample every 10 ms
    twice_as_long = profile_of({"Shop.Cart.Price": 400, "Shop.Old.Gone": 1200, "Shop.Log.Write": 40}, noise=noise)
    cpu = profile_of({"Shop.Cart.Price": 600, "Shop.Log.Write": 40}, noise=noise, base=twice_as_long, base_scale=0.5)
    alloc = profile_of(STRINGS, type="alloc", unit="bytes", lacks_base=True)
    browser.run("viewer", "comparisonIsRedAndBlue", page_with(recorded, "compared", cpu, alloc))


def test_a_phone_and_a_narrow_window_are_enough(recorded: Path, browser: Browser) -> None:
    cpu = profile_of({**SHOP, f"{MAIN};Shop.Fulfilment.Warehouses.ReservationCoordinator.ReserveStockAsync": 3000})
    browser.run("viewer", "narrowScreensAreUsable", page_with(recorded, "narrow", cpu), touch=True)


def test_a_long_type_leaves_room_for_its_method(recorded: Path, browser: Browser) -> None:
    cpu = profile_of({f"Store.Table<{'Functions<Key.Comparer, Triggers>, ' * 8}Int64>.TryFind": 100})
    browser.run("viewer", "aLongTypeLeavesRoomForItsMethod", page_with(recorded, "generic", cpu))


def test_names_and_numbers_are_legible(recorded: Path, browser: Browser) -> None:
    cpu = profile_of({f"Shop.Generated.{'Long' * 100}...": 72_000})
    browser.run("viewer", "namesAndNumbersAreLegible", page_with(recorded, "counted", cpu, by_count=True))


def test_none_of_100000_frames_is_dropped(recorded: Path, browser: Browser) -> None:
    url = page_with(recorded, "large", large_profile(100_000))
    browser.run("viewer", "largeProfileIsWhole", url, total="100 s", leaf="Big.Type999.Method99999")
