"""Plays one case under a daemon of its own, and keeps the history and the truth."""

import asyncio
import contextlib
import json
import shutil
import signal
import time
from pathlib import Path
from typing import Callable, Optional

from harness import Lab, Process, Runtime
from harness.limits import Cgroup
from harness.runtimes import NO_SPINNING
from harness.waiting import TIMEOUT

from backend import Backend
from cases import Case, Phase
from load import Load, Tally
from programs import WEB, build, marked_causes

HISTORY, TRUTH = "history", "truth.json"
# The daemon gets this long to see that a process has gone.
LINGER_SECONDS = 2


def now_ms() -> int:
    return round(time.time() * 1000)


async def until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(min(0.25, deadline - time.monotonic()))
    return True


class Service:
    """The program, its settings file and its cgroup."""

    def __init__(self, case: Case, runtime: Runtime, lab: Lab, cgroup: Optional[Cgroup]) -> None:
        self.settings_file = lab.folder / "settings.json"
        self.processes: list[Process] = []
        self._case, self._lab, self._cgroup = case, lab, cgroup
        self._command = [runtime.host, build(case.program, runtime), self.settings_file]

    @property
    def process(self) -> Process:
        return self.processes[-1]

    def configure(self, phase: Phase, addresses: dict[str, str]) -> None:
        unfinished = self.settings_file.with_suffix(".new")
        unfinished.write_text(json.dumps({**addresses, **self._case.settings, **phase.settings}))
        unfinished.rename(self.settings_file)
        if self._case.cores:
            self._cgroup.limit_cores(phase.cores or self._case.cores)
        if self._case.memory_mb:
            self._cgroup.limit_memory(self._case.memory_mb << 20)

    def spawn(self, command: list, env: Optional[dict] = None) -> Process:
        return self._lab.spawn([*(self._cgroup.wrapper if self._cgroup else []), *command], env)

    async def start(self) -> str:
        """Returns the first line that it prints."""
        env = {"DOTPROF_SERVICE": self._case.name, **self._case.env}
        if self._case.kind and not any(phase.hungry for phase in self._case.phases):
            env.update(NO_SPINNING)
        self.processes.append(self.spawn(self._command, env))
        if not await until(lambda: "\n" in self.process.output() or self.process.assert_running(), TIMEOUT):
            raise TimeoutError("the program did not start")
        return self.process.output().splitlines()[0]

    async def supervise(self, seconds: float) -> None:
        """For so long, or until the process has ended and is not to be restarted."""
        deadline = time.monotonic() + seconds
        while await until(lambda: not self.process.running(), deadline - time.monotonic()):
            if not self._case.restart_seconds or time.monotonic() >= deadline:
                return
            await asyncio.sleep(self._case.restart_seconds)
            await self.start()

    async def stop(self) -> None:
        if self.process.running():
            self.process.signal(signal.SIGTERM)
            await until(lambda: not self.process.running(), TIMEOUT)
            assert self.process.popen.returncode == 0, f"the program did not stop well:\n{self.process.log()}"

    def deaths(self) -> int:
        return sum(not process.running() for process in self.processes)

    def reading(self) -> dict:
        if not self.process.running():
            return {}
        return {"pid": self.process.pid, "cpu_seconds": self.process.cpu_seconds(),
                "resident_mb": self.process.proc_status("VmRSS") >> 20, "threads": self.process.proc_status("Threads")}


async def play_phase(case: Case, phase: Phase, service: Service, load: Optional[Load], tally: Tally) -> dict:
    """Returns its times, and what /proc says of it."""
    since_ms, before, deaths = now_ms(), service.reading(), service.deaths()
    with contextlib.ExitStack() as running:
        if phase.neighbour:
            running.callback(service.spawn(list(phase.neighbour)).kill)
        if load:
            traffic = {request: rate * phase.traffic_factor
                       for request, rate in {**case.traffic, **phase.traffic}.items()}
            running.callback(asyncio.create_task(load.run(traffic, tally)).cancel)
        await service.supervise(phase.seconds)
    died = service.deaths() > deaths
    may_die_late = phase.name == "recovery" and case.restart_seconds  # of the last job that it took
    assert died == phase.fatal or may_die_late, \
        f"the program {'died' if died else 'lived'} in '{phase.name}':\n{service.process.log()}"
    until_ms, after = now_ms(), service.reading()
    facts = {"name": phase.name, "since_ms": since_ms, "until_ms": until_ms}
    if after and after["pid"] == before.get("pid"):
        cores = (after["cpu_seconds"] - before["cpu_seconds"]) * 1000 / (until_ms - since_ms)
        facts.update(cpu_cores=round(cores, 3), resident_mb=after["resident_mb"], threads=after["threads"])
    return facts


async def play_phases(case: Case, service: Service, backend: Backend) -> list[dict]:
    service.configure(case.phases[0], backend.addresses)
    first_line = await service.start()
    load = Load(first_line) if case.program == WEB else None
    played = []
    try:
        for phase in case.phases:
            service.configure(phase, backend.addresses)
            backend.change(phase.answers)
            tally = Tally()
            played.append((await play_phase(case, phase, service, load, tally), tally))
    finally:
        if load:
            load.close()
    await service.stop()
    return [{**facts, **(tally.summary() if load else {})} for facts, tally in played]


async def play(case: Case, runtime: Runtime, folder: Path) -> None:
    """Replaces `folder`. It has a TRUTH only if the case went as planned."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    async with contextlib.AsyncExitStack() as stack:
        controller = "cpu" if case.cores else "memory" if case.memory_mb else None
        cgroup = stack.enter_context(Cgroup(controller)) if controller else None
        backend = await stack.enter_async_context(Backend())
        lab = stack.enter_context(Lab())
        service = Service(case, runtime, lab, cgroup)
        daemon = lab.start_daemon(config={"include": [f"command:*{service.settings_file}"]}, window=None,
                                  state_dir=folder / HISTORY, wait=False)
        stack.callback(lambda: (folder / "daemon.log").write_text(daemon.log()))
        await asyncio.to_thread(daemon.wait_until_ready)
        since_ms = now_ms()
        phases = await play_phases(case, service, backend)
        await asyncio.sleep(LINGER_SECONDS)
        await asyncio.to_thread(daemon.stop)
        (folder / "program.log").write_text("".join(process.log() for process in service.processes))

    hosts = {f"{{{name}}}": url.removeprefix("http://") for name, url in backend.addresses.items()}
    truth = {"service": case.name, "runtime": runtime.major, "kind": case.kind,
             "causes": marked_causes(case.program, case.name),
             "mentions": [hosts.get(text, text) for text in case.mentions],
             "since_ms": since_ms, "until_ms": now_ms(), "phases": phases,
             "processes": [{"pid": process.pid, "status": process.popen.returncode} for process in service.processes]}
    (folder / TRUTH).write_text(json.dumps(truth, indent=2) + "\n")
