"""The HTML output in a real browser. The steps and their expectations are in tests/browser/viewer.js."""

from pathlib import Path

import pytest

from harness import Lab, Runtime
from harness.browser import browse, large_profile, page_with, profile_of, record_page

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


@pytest.mark.parametrize("steps", ["tableSumsAndSorts", "graphZoomsSearchesAndInverts", "keyboardIsEnough"])
def test_viewer(recorded: Path, steps: str) -> None:
    cpu = profile_of(SHOP, warnings=["Some events were lost."])
    alloc = profile_of(STRINGS, type="alloc", unit="bytes")
    exceptions = profile_of({}, type="exceptions", unit="throws")
    browse("viewer", steps, page_with(recorded, "shop", cpu, alloc, exceptions))


def test_a_comparison_is_red_and_blue(recorded: Path) -> None:
    twice_as_long = profile_of({"Shop.Cart.Price": 400, "Shop.Old.Gone": 400})
    compared = profile_of({"Shop.Cart.Price": 600}, base=twice_as_long, base_scale=0.5)
    browse("viewer", "comparisonIsRedAndBlue", page_with(recorded, "compared", compared))


def test_none_of_100000_frames_is_dropped(recorded: Path) -> None:
    url = page_with(recorded, "large", large_profile(100_000))
    browse("viewer", "largeProfileIsWhole", url, total="1.67 min", leaf="Big.Type999.Method99999")
