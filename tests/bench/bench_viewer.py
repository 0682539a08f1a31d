"""How long the viewer takes to answer, in headless Chromium without a GPU, on 10,000 and on 100,000 frames."""

import statistics

from harness import Lab, newest_runtime
from harness.browser import Browser, large_profile, page_with, record_page

ROUNDS = 5
SMALL, LARGE = 10_000, 100_000


def spread(times: list[float]) -> str:
    return f"{statistics.median(times):.0f} ms ({min(times):.0f}-{max(times):.0f})"


def main() -> None:
    with Lab() as lab, Browser() as browser:
        recorded = record_page(lab, newest_runtime())
        small, large = (browser.run("viewer", "measure", page_with(recorded, str(size), large_profile(size)),
                                    rounds=ROUNDS) for size in (SMALL, LARGE))
    print(f"Viewer: from an action until it is painted, median (range) of {ROUNDS}")
    print(f"{'':20}{f'{SMALL:,} frames':>22}{f'{LARGE:,} frames':>22}{'ratio':>8}")
    for action in large:
        ratio = statistics.median(large[action]) / statistics.median(small[action])
        print(f"{action:20}{spread(small[action]):>22}{spread(large[action]):>22}{ratio:8.1f}")


if __name__ == "__main__":
    main()
