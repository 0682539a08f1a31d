"""Follows a loaded ASP.NET Core application with dotprof and with its peers. Arguments pick cases by name."""

import re
import signal
import socket
import statistics
import subprocess
import sys
import time
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import trace_event
from bench_overhead import BETWEEN_BURSTS, DEFAULT_TYPES, SMALL_COST_PAIRS, seconds_per_burst, with_bursts
from harness import App, Lab, Process, newest_runtime, wait_until
from harness.paths import CACHE
from paired import PAIRS, PHASE_MS, Estimate, median_of, take_pairs, throughput_lost, type_switch
from harness.shop import Shop

FOLLOW_SECONDS = 30
PEER_PAIRS = max(PAIRS // 8, 2)  # dotnet-trace takes seconds to start and stop
# The sampler, and names, collections, ticks, survival, exceptions and locks: what `-t all` asks for below.
ALL_PROVIDERS = "Microsoft-DotNETCore-SampleProfiler:0:4,Microsoft-Windows-DotNETRuntime:40c019:5"
SAME_EVENTS = ("-t", "all", "--cpu-source", "runtime", "--alloc-source", "ticks", "--overhead", "100%")


def peer(package: str, tool: str) -> list[object]:
    return [CACHE / package / "lib/dotnet/dotnet", CACHE / package / "libexec" / package / f"{tool}.dll"]


def dotnet_trace(*arguments: object) -> list[object]:
    return [*peer("dotnet-diagnostics", "dotnet-trace"), *arguments]


def beside(shop: Shop) -> dict[str, str]:
    """The peers look for a process's socket in their own TMPDIR."""
    return {"TMPDIR": str(shop.process.folder)}


def warm_shop(lab: Lab, env: dict[str, str] | None = None) -> Shop:
    shop = Shop(lab, newest_runtime(), env)
    shop.start_load(shoppers=4, pause_ms=10)
    wait_until(lambda: shop.process.cpu_seconds() > 6, "the shop to warm up")
    return shop


def saturate(lab: Lab, shop: Shop) -> App:
    client = lab.start_app(newest_runtime(), "Throughput", env={"DOTNET_EnableDiagnostics": "0"})
    port = urllib.parse.urlsplit(shop.url).port
    for path in ("/products/7", "/products/7", "/products/7/similar", "/search?q=blue"):
        client.call("Request", port, path)
    client.call("Sleep", 15000)
    return client


def watch(*processes: Process) -> list[tuple[float, float, float]]:
    """For each: its share of a core, and its largest total and anonymous resident MB."""
    time.sleep(5)  # past the rundown
    before = [process.cpu_seconds() for process in processes]
    readings = []
    for _ in range(FOLLOW_SECONDS):
        time.sleep(1)
        readings.append([(process.proc_status("VmRSS"), process.proc_status("RssAnon")) for process in processes])
    return [((process.cpu_seconds() - before[i]) / FOLLOW_SECONDS, max(row[i][0] for row in readings) / 1e6,
             max(row[i][1] for row in readings) / 1e6) for i, process in enumerate(processes)]


def describe(name: str, figures: tuple[float, float, float]) -> str:
    return f"  {name}: {100 * figures[0]:.2f}% of a core, {figures[1]:.1f} MB resident, {figures[2]:.1f} MB anonymous"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def memory(lab: Lab) -> None:
    port, url = lab.folder / "monitor.sock", f"http://127.0.0.1:{free_port()}"
    monitor = lab.spawn([*peer("dotnet-monitor", "dotnet-monitor"), "collect", "--no-auth", "--urls", url,
                         "--metrics", "false", "--diagnostic-port", port], {"HOME": str(lab.folder)})
    wait_until(lambda: monitor.assert_running() or port.exists(), "dotnet-monitor")
    shop = warm_shop(lab, {"DOTNET_DiagnosticPorts": f"{port},nosuspend"})
    daemon = lab.start_daemon("-t", "all", targets=[shop.pid], window=None)

    def trace() -> None:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{url}/trace?pid={shop.pid}&profile=Cpu&durationSeconds={FOLLOW_SECONDS + 6}") as reply:
            while reply.read(1 << 20):
                pass
    with ThreadPoolExecutor() as pool:
        tracing = pool.submit(trace)
        ours, theirs = watch(daemon, monitor)
        tracing.result()
    print("Following one application, all types on", describe("dotprof", ours), describe("dotnet-monitor", theirs),
          f"  1/{theirs[1] / ours[1]:.1f} of the resident memory; target 1/5", sep="\n")


def cpu(lab: Lab) -> None:
    shop = warm_shop(lab)
    daemon = lab.start_daemon(*SAME_EVENTS, targets=[shop.pid], window=None)
    ours, theirs = watch(daemon, trace_event.follow(lab, shop.process, ALL_PROVIDERS))
    row = daemon.row(shop.pid)
    print(f"The same events, {row['events'] / row['followed_seconds']:,.0f} a second", describe("dotprof", ours),
          describe("TraceEvent", theirs), f"  1/{theirs[0] / ours[0]:.1f} of the CPU; target 1/5", sep="\n")


def report_cost(name: str, pairs: list[tuple]) -> Estimate:
    lost = throughput_lost([(off[0], on[0]) for off, on in pairs])
    tail = [statistics.median(pair[side][1] for pair in pairs) * 1000 for side in (0, 1)]
    print(f"  {name}, {len(pairs)} pairs: {lost} of "
          f"{statistics.median(off[0] for off, _ in pairs):,.0f} requests a second lost; p99 {tail[0]:.2f} to "
          f"{tail[1]:.2f} ms, {median_of([on[1] / off[1] - 1 for off, on in pairs])} more")
    return lost


def our_throughput(lab: Lab, shop: Shop, client: App) -> None:
    daemon = lab.start_daemon(targets=[shop.pid], window=None)
    client.call("Sleep", 5000)
    row = daemon.wait_until_attached(shop.pid)
    share = row["observed"]["alloc"]
    print(f"  dotprof estimates {row['overhead_percent']:.2f}%, and listens to allocations {share:.1%} of the time")
    daemon.run("set", shop.pid, "overhead=100%")

    def cost(name: str, types: str, count: int) -> Estimate:
        return report_cost(name, take_pairs(type_switch(daemon, shop.pid, types),
                                            lambda: (client.call("Rate", PHASE_MS), client.call("TailLatency")), count))
    while_on = cost("with allocations", DEFAULT_TYPES, SMALL_COST_PAIRS if share == 1 else PAIRS)
    between = cost("between their bursts", BETWEEN_BURSTS, 2 * SMALL_COST_PAIRS) if share < 1 else None
    daemon.stop()
    client.call("Stop")
    lost = with_bursts(while_on, share, between, seconds_per_burst(lab, newest_runtime(), 10)) if between else while_on
    print(f"  dotprof's defaults: {lost} lost")


def peer_throughput(lab: Lab, shop: Shop, client: App) -> None:
    tracers: list[Process] = []

    def switch_peer(is_on: bool) -> None:
        if is_on:
            trace = lab.new_folder() / "peer.nettrace"
            tracers.append(lab.spawn(dotnet_trace("collect", "-p", shop.pid, "-o", trace), beside(shop)))
            wait_until(lambda: tracers[-1].assert_running() or trace.exists() and trace.stat().st_size > 0, "a trace")
            client.call("Sleep", 500)  # past its own start-up
        elif tracers:
            tracers[-1].signal(signal.SIGTERM)
            tracers.pop().wait()
    report_cost("dotnet-trace's defaults", take_pairs(
        switch_peer, lambda: (client.call("Rate", 3 * PHASE_MS), client.call("TailLatency")), PEER_PAIRS))


def throughput(lab: Lab) -> None:
    shop = Shop(lab, newest_runtime())
    client = saturate(lab, shop)
    print("The application's throughput on saturated cores; target 1% lost at most")
    peer_throughput(lab, shop, client)
    our_throughput(lab, shop, client)


def latency(lab: Lab) -> None:
    shop = warm_shop(lab)

    def ours() -> str:
        return lab.dotprof("record", shop.pid, "-d", "200ms").stdout

    def theirs() -> str:
        trace = lab.folder / "peer.nettrace"
        for command in (dotnet_trace("collect", "-p", shop.pid, "-o", trace, "--duration", "00:00:00.200"),
                        dotnet_trace("report", trace, "topN")):
            result = subprocess.run([str(word) for word in command], check=True, capture_output=True, text=True,
                                    stdin=subprocess.DEVNULL, env=lab.environment(lab.folder, beside(shop)))
        return result.stdout

    print("From the start of a 200 ms recording to a profile with names; target under 0.7 s")
    medians = []
    for name, profile, runs in (("dotprof", ours, 15), ("dotnet-trace collect and report", theirs, 5)):
        times = []
        for _ in range(runs):
            started = time.perf_counter()
            assert re.search(r"Shop\.|Catalog\.|Wait", profile())
            times.append(time.perf_counter() - started)
        medians.append(statistics.median(times))
        print(f"  {name}: {medians[-1]:.2f} s ({min(times):.2f} to {max(times):.2f})")
    print(f"  {medians[1] / medians[0]:.1f} times as fast")


def main() -> None:
    print(f"The sample shop on .NET {newest_runtime().version}")
    for case in (memory, cpu, throughput, latency):
        if len(sys.argv) == 1 or case.__name__ in sys.argv:
            with Lab() as lab:
                case(lab)


if __name__ == "__main__":
    main()
