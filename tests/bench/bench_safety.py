"""How long a rundown holds up an application that compiles, what events from many threads cost it, and what
clutter costs the search for processes."""

import argparse
import socket
import statistics
import time

from harness import CURRENT, Lab, Runtime, find_runtimes, newest_runtime, wait_until


def spread(values: list[float], unit: str) -> str:
    return f"{statistics.median(values):.2f}{unit} ({min(values):.2f} to {max(values):.2f})"


def rundown_pause(lab: Lab, runtime: Runtime, methods: int, pairs: int) -> None:
    app = lab.start_app(runtime, "Harm")
    app.call("Compile", methods, timeout=300)
    app.call("KeepCompiling")
    alone, attached = [], []
    for _ in range(pairs):
        app.call("LongestCompileMilliseconds")
        began = time.monotonic()
        lab.dotprof("record", app.pid, "-d", "200ms", "-t", "exceptions")
        attached.append(app.call("LongestCompileMilliseconds"))
        time.sleep(time.monotonic() - began)
        alone.append(app.call("LongestCompileMilliseconds"))
    app.kill()
    print(f".NET {runtime.version}, longest time to compile one method with {methods:,} loaded: "
          f"{spread(attached, ' ms')} across an attach and its rundown, {spread(alone, ' ms')} in as long a time alone")


def many_threads(lab: Lab, runtime: Runtime, seconds: float = 66) -> None:
    """Two equal applications run side by side, and one of them is followed."""
    apps = [lab.start_app(runtime, "Corner") for _ in range(2)]
    for app in apps:
        app.call("SeldomThrowers", 2000, 4000)
    for budget in ("100%", "2%"):
        daemon = lab.start_daemon("--overhead", budget, targets=[apps[0].pid], window=None)
        time.sleep(15)
        before = [app.cpu_seconds() for app in apps]
        time.sleep(seconds)
        followed, alone = (app.cpu_seconds() - spent for app, spent in zip(apps, before))
        print(f".NET {runtime.version}, 2,000 threads that each throw every 4 s, with a budget of {budget}: it costs "
              f"{100 * (followed - alone) / seconds:.2f}% of a core, and status says "
              f"{daemon.row(apps[0].pid)['overhead_percent']:.2f}%")
        daemon.stop()
    for app in apps:
        app.kill()


def search(lab: Lab, runtime: Runtime, cluttered: bool, rounds: int) -> None:
    shared = lab.new_folder("shared")
    for number in range(1000 if cluttered else 0):
        with socket.socket(socket.AF_UNIX) as stale:
            stale.bind(str(shared / f"dotnet-diagnostic-{number + 1}-{number}-socket"))
    churn = lab.spawn(["sh", "-c", "while :; do sleep 0.05; done"] if cluttered else ["true"])
    name = f"{lab.folder.name}-{shared.name}"
    daemon = lab.start_daemon("-t", "none", "--socket-dir", shared, config={"include": [name]}, window=None)
    delays, loads = [], []
    for _ in range(rounds):
        began = time.monotonic()
        app = lab.start_app(runtime, env={"TMPDIR": str(shared), "DOTPROF_SERVICE": name})
        wait_until(lambda: daemon.row(app.pid), "the application")
        delays.append(time.monotonic() - began)
        app.finish()
        began, spent = time.monotonic(), daemon.scheduled_seconds()
        time.sleep(3)
        loads.append(100 * (daemon.scheduled_seconds() - spent) / (time.monotonic() - began))
    daemon.stop()
    churn.kill()
    print(f"{'with 1,000 stale sockets and 20 new processes a second' if cluttered else 'with no clutter'}: a process "
          f"is followed {spread(delays, ' s')} after its start; looking costs {spread(loads, '%')} of a core")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--runtime", type=int, help="the major version of .NET; by default each for the pause")
    options = parser.parse_args()
    runtime = find_runtimes()[options.runtime] if options.runtime else newest_runtime()
    with Lab() as lab:
        for major in [options.runtime] if options.runtime else sorted(set(CURRENT) & set(find_runtimes())):
            rundown_pause(lab, find_runtimes()[major], options.methods, options.rounds)
            many_threads(lab, find_runtimes()[major])
        for cluttered in (False, True):
            search(lab, runtime, cluttered, options.rounds)


if __name__ == "__main__":
    main()
