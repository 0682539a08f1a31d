"""What CPU sampling alone costs a saturated web service, whose threads switch all the time."""

from bench_live import saturate
from harness import Lab, newest_runtime
from harness.shop import Shop
from paired import PAIRS, PHASE_MS, take_pairs, throughput_lost, type_switch


def main() -> None:
    with Lab() as lab:
        shop = Shop(lab, newest_runtime())
        client = saturate(lab, shop)
        daemon = lab.start_daemon("-t", "locks", "--overhead", "100%", targets=[shop.pid], window="30s")
        daemon.wait_until_attached(shop.pid)
        # Some type stays on, so that the two sides differ in the samples alone.
        switch = type_switch(daemon, shop.pid, "cpu,locks", "locks")
        pairs = take_pairs(switch, lambda: client.call("Rate", PHASE_MS), 3 * PAIRS)
        print(f"kernel source, a saturated web service, {len(pairs)} pairs: {throughput_lost(pairs)}; target 0.3%")


if __name__ == "__main__":
    main()
