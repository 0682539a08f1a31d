"""Lines and their source text in every output, for a program that throws on two known lines."""

import gzip
import json
import re
import signal
import sqlite3
import subprocess

import pytest

from harness import App, Folded, wait_until
from harness.programs import PROGRAMS, build_program
from harness.web import fetch_ok, listening_url

SOURCE = (PROGRAMS / "Parser.cs").read_text()
OFTEN_TEXT = 'throw new FormatException("<b>often</b>");'
SELDOM_TEXT = 'throw new OverflowException("seldom");'
OFTEN, SELDOM = (SOURCE[:SOURCE.index(text)].count("\n") + 1 for text in (OFTEN_TEXT, SELDOM_TEXT))
BUILT_IN = "/build/shop"


def build(lab, runtime):
    links = lab.folder / "links.json"
    links.write_text(json.dumps({"documents": {"/build/*": "https://raw.githubusercontent.com/acme/shop/1a2b/*"}}))
    return build_program(lab, runtime, "Parser.cs", "-debug:portable", f"-pathmap:{PROGRAMS}={BUILT_IN}",
                         f"-sourcelink:{links}", "-embed")


def start(lab, runtime, program):
    folder = lab.new_folder("a")
    app = lab.own(App([runtime.host, program], folder, lab.environment(folder)))
    app.call("Throw")
    return app


def checkout(lab, text=SOURCE):
    folder = lab.new_folder("src")
    (folder / "shop").mkdir()
    (folder / "shop/Parser.cs").write_bytes(text.encode())
    return folder


@pytest.fixture(scope="module")
def embedding(module_lab, module_runtime):
    return build(module_lab, module_runtime)


@pytest.fixture(scope="module")
def history(module_lab, module_runtime, embedding):
    """A default daemon, which has seen 40 throws."""
    app = start(module_lab, module_runtime, embedding)
    daemon = module_lab.start_daemon("-t", "exceptions", "--listen", "127.0.0.1:0", "--source-dir",
                                     checkout(module_lab), targets=[app.pid], window="200ms")
    daemon.wait_until_attached(app.pid)
    app.call("Throw")
    daemon.wait_for_windows(app.pid, 3)
    return daemon


def stored_bytes(daemon):
    with sqlite3.connect(f"file:{daemon.state_dir}/profiles.db?mode=ro", uri=True) as database:
        return b"".join(gzip.decompress(data) for data, in database.execute("SELECT data FROM pprofs"))


def served(daemon, output, kind="exceptions"):
    return fetch_ok(f"{listening_url(daemon)}/api/history/profile?service=Parser&type={kind}&format={output}")


def test_the_table_names_the_hottest_line_and_lines_splits_rows(history):
    assert re.search(rf"100\.0%  Parser\.Check  <- Parser\.cs:{OFTEN} \(75%\)\n", history.run("report").stdout)
    by_line = history.run("report", "--lines").stdout
    rows = re.findall(r"^ +(\d+) .*%  Parser\.Check \(Parser\.cs:(\d+)\)$", by_line, re.M)
    assert rows == [("30", str(OFTEN)), ("10", str(SELDOM))]
    for profile in (history.report("--lines"), Folded(served(history, "folded&lines=true").decode())):
        assert profile.total_of(f"Parser.Check (Parser.cs:{OFTEN})") == 30
    assert history.report().total_of("Parser.Check") == 40


def test_go_pprof_lists_the_lines(lab, history):
    history.run("report", "-o", lab.folder / "p.pb.gz")
    listing = subprocess.run(["go", "tool", "pprof", "-list", "Parser.Check", "-trim_path", "/build", "-source_path",
                              checkout(lab), lab.folder / "p.pb.gz"], capture_output=True, text=True, check=True).stdout
    assert re.findall(r"^ +\S+ +(\d+) +(\d+): +(.*)$", listing, re.M) == [("30", str(OFTEN), OFTEN_TEXT),
                                                                          ("10", str(SELDOM), SELDOM_TEXT)]


def test_text_comes_only_from_the_file_that_was_compiled(lab, history):
    def table(folder):
        return history.run("report", "--source-dir", folder).stdout

    assert f"| {OFTEN_TEXT}\n" in table(checkout(lab))
    assert f"| {OFTEN_TEXT}\n" in table(checkout(lab, "\ufeff" + SOURCE.replace("\n", "\r\n")) / "shop")
    edited = table(checkout(lab, "\n" + SOURCE))
    assert "|" not in edited and "not the ones that were compiled" in edited
    linked = lab.new_folder()
    (linked / "shop").symlink_to(checkout(lab) / "shop")
    assert "|" not in table(linked)
    assert "cannot read the source folder" in history.run("report", "--source-dir", "absent", check=False).stderr


def test_a_daemon_keeps_no_source_text_unasked(history):
    assert b"Parser.cs" in stored_bytes(history) and b"often" not in stored_bytes(history)
    for output in ("viewer", "html", "text"):
        assert b"Parser.cs" in served(history, output) and b"often" not in served(history, output)


def test_share_source_stores_and_serves_it_until_it_is_switched_off(lab, module_runtime, embedding):
    app = start(lab, module_runtime, embedding)
    daemon = lab.start_daemon("-t", "exceptions,heap", "--listen", "127.0.0.1:0", config={"share_source": True},
                              targets=[app.pid], window="200ms")
    daemon.wait_until_attached(app.pid)
    app.call("Throw")
    daemon.wait_for_windows(app.pid, 3)
    assert OFTEN_TEXT in daemon.run("report").stdout and b"often" in served(daemon, "viewer")
    assert b"often" not in gzip.decompress(served(daemon, "pprof"))

    def growth():
        return json.dumps(json.loads(served(daemon, "viewer", "heap")).get("growth"))
    wait_until(lambda: app.call("Keep") or "500_000" in growth(), "the line that leaks", interval=0.2)
    (daemon.folder / "config.json").write_text("{}")
    daemon.signal(signal.SIGHUP)
    daemon.wait_for_log("settings reloaded")
    assert b"often" not in served(daemon, "viewer")
    app.call("Keep")
    assert "Parser.cs" in growth() and "500_000" not in growth()


def test_the_viewer_shows_embedded_lines_with_shares_and_links(lab, module_runtime, embedding, browser):
    app = start(lab, module_runtime, embedding)
    recording = lab.record(app.pid, "-t", "exceptions", "-o", "page.html")
    app.call("Throw")
    page = "https://github.com/acme/shop/blob/1a2b/shop/Parser.cs"
    rows = [["30 75.0%", f"Parser.cs:{OFTEN}", f"{page}#L{OFTEN}", f"    {OFTEN_TEXT}"],
            ["10 25.0%", f"Parser.cs:{SELDOM}", f"{page}#L{SELDOM}", SELDOM_TEXT]]
    browser.run("lines", "linesHaveSharesAndLinks", (recording.stop().folder / "page.html").as_uri(), rows=rows)
