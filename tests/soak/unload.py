"""Attaches again and again to applications that unload plugins, and counts how many die."""

import argparse
import concurrent.futures

from harness import CURRENT, Lab, Runtime, find_runtimes

RESTS_MS = {"constantly": 0, "in bursts": 3000}
ATTACHES_PER_PROCESS = 250


def attach_often(runtime: Runtime, rest_ms: int, attaches: int, options: list[str]) -> tuple[int, int]:
    """Returns the crashes, and the attaches that were kept from a rundown of compiled methods."""
    crashes = held_back = 0
    with Lab() as lab:
        app = None
        for number in range(attaches):
            if app is None or number % ATTACHES_PER_PROCESS == 0:
                assert app is None or app.finish() == 0
                app = lab.start_app(runtime, "Corner")
                app.call("Compute")
                app.call("Unload", rest_ms)
            done = lab.dotprof("record", app.pid, "-d", "100ms", *options, check=False)
            held_back += "collectible assemblies" in done.stdout
            try:
                app.call("Pid")
            except (AssertionError, BrokenPipeError):
                crashes += 1
                app = None
    return crashes, held_back


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attaches", type=int, default=2000)
    parser.add_argument("--unsafe-rundown", action="store_true", help="shows that the applications can be crashed")
    arguments = parser.parse_args()
    options = ["--unsafe-rundown"] if arguments.unsafe_rundown else []
    cases = [(find_runtimes()[major], name) for major in CURRENT for name in RESTS_MS]
    with concurrent.futures.ProcessPoolExecutor(len(CURRENT)) as pool:
        runs = [pool.submit(attach_often, runtime, RESTS_MS[name], arguments.attaches, options)
                for runtime, name in cases]
        for (runtime, name), run in zip(cases, runs):
            print(f".NET {runtime.version}, unloading {name}: {run.result()[0]} crashes in {arguments.attaches:,} "
                  f"attaches; {run.result()[1]:,} left names out", flush=True)
    assert options or not any(run.result()[0] for run in runs)


if __name__ == "__main__":
    main()
