"""What a pod needs of dotprof: a first process that never ends, and the pod's labels."""

import contextlib
import json
import os
import signal
from pathlib import Path

import pytest

from harness import wait_until
from harness.containers import Image, child_of, needs_root, wait_until_running
from harness.limits import Cgroup

FIRST_PROCESS = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
NOTHING = "no-such-service"
STACK_BYTES = 512 << 20


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def wait_for_daemon(sidecar, other_than=0):
    """The pid of a supervised daemon that answers."""
    pid = wait_until(lambda: [each for each in children_of(sidecar.pid) if each != other_than], "a new daemon")[0]
    sidecar.wait_until_ready()
    return pid


@pytest.mark.parametrize("wrong, message", [
    (["--tpyes", "cpu"], "unknown option"), (["--window"], "needs a value"), (["--config", "absent"], "absent"),
    (["--state-dir", "/dev/null/state"], "/dev/null"), (["-d", "1s"], "for ever")])
def test_it_outlives_a_wrong_setting_wherever_that_stands(lab, wrong, message):
    sidecar = lab.start_daemon(*wrong, "--supervise", targets=[NOTHING], wait=False)
    sidecar.wait_for_log("trying again")
    assert message in sidecar.log()
    sidecar.assert_running()
    sidecar.signal(signal.SIGTERM)
    sidecar.wait()


@pytest.mark.parametrize("flag", ["--help", "--check-config"])
def test_what_runs_no_daemon_still_ends(lab, flag):
    assert "window" in lab.dotprof("daemon", "--supervise", flag).stdout


@needs_root
def test_as_a_containers_first_process_it_waits_for_its_token_and_stops_when_told(lab):
    token = lab.folder / "token"
    sidecar = lab.start_daemon("--supervise", "--listen", "127.0.0.1:0", "--listen-token-file", token,
                               targets=[NOTHING], wrapper=FIRST_PROCESS, wait=False)
    sidecar.wait_for_log("trying again")
    token.write_text("sesame\n")
    os.kill(child_of(sidecar), signal.SIGHUP)
    sidecar.wait_until_ready()
    os.kill(child_of(sidecar), signal.SIGHUP)
    sidecar.wait_for_log("settings reloaded")
    os.kill(child_of(sidecar), signal.SIGTERM)
    assert sidecar.wait() == 0


@pytest.mark.large
def test_a_killed_daemon_is_replaced_and_the_last_window_is_stored(lab, runtime):
    app = lab.start_app(runtime, "Served")
    sidecar = lab.start_daemon("--supervise", "-t", "exceptions", "--overhead", "100%", targets=[app.pid], window="10m")
    first = wait_for_daemon(sidecar)
    assert Path(f"/proc/{first}/oom_score_adj").read_text() == "1000\n"
    os.kill(first, signal.SIGKILL)
    wait_for_daemon(sidecar, other_than=first)
    sidecar.wait_until_attached(app.pid)
    app.call("Throw", 7)
    sidecar.stop()
    assert sidecar.report("-t", "exceptions").total == 7


def test_a_hung_daemon_is_replaced(lab):
    sidecar = lab.start_daemon("--supervise", "--watchdog", "1s", targets=[NOTHING])
    first = wait_for_daemon(sidecar)
    os.kill(first, signal.SIGSTOP)
    sidecar.wait_for_log("has been hung")
    wait_for_daemon(sidecar, other_than=first)


def test_the_daemon_does_not_outlive_its_supervisor(lab):
    sidecar = lab.start_daemon("--supervise", targets=[NOTHING])
    sidecar.kill()
    wait_until(lambda: sidecar.run("status", check=False).returncode == 1, "the daemon to end")


def make_it_leak(pid, size):
    """Fills the unused end of a thread's stack. The process may be killed meanwhile."""
    areas = [[int(word, 16) for word in line.split()[0].split("-")]
             for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if " rw-p " in line]
    start = next(start for start, end in areas if end - start >= STACK_BYTES // 2)
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory, contextlib.suppress(OSError):
        memory.seek(start)
        for _ in range(size >> 20):
            memory.write(bytes(1 << 20))


@needs_root
@pytest.mark.parametrize("memory_limit, most_mib", [
    pytest.param("1GiB", 112, id="container"), pytest.param("40MiB", 60, id="setting", marks=pytest.mark.large)])
def test_a_daemon_that_outgrows_its_memory_is_killed_before_the_kernel_would(lab, memory_limit, most_mib):
    with Cgroup("memory") as container:
        container.limit_memory(128 << 20)
        sidecar = lab.start_daemon("--supervise", "--memory-limit", memory_limit, targets=[NOTHING],
                                   wrapper=[*container.wrapper, "prlimit", f"--stack={STACK_BYTES}"])
        first = wait_for_daemon(sidecar)
        make_it_leak(first, most_mib << 20)
        sidecar.wait_for_log(f"has taken more than {(most_mib << 20) / 1e6:.3g} MB")
        wait_for_daemon(sidecar, other_than=first)
        sidecar.stop()


@needs_root
def test_the_namespace_is_found_from_the_node_and_can_be_excluded(lab, runtime):
    image = Image(lab, runtime)
    name = lab.folder.name
    resolver = lab.folder / "resolv.conf"
    resolver.write_text("search by-dns.svc.cluster.local svc.cluster.local cluster.local\n")
    account = "/var/run/secrets/kubernetes.io/serviceaccount"

    def start(service, prepare, **env):
        mounts = f"mount -t tmpfs pod /run && mount --bind /mnt/resolv.conf /etc/resolv.conf && mkdir -p {account}"
        container = [*image.container(), "sh", "-c", f'{mounts} && {prepare} && exec "$@"', "sh"]
        return image.start_app(container, f"{name}-{service}", KUBERNETES_SERVICE_HOST="set", HOSTNAME="pod-1", **env)
    by_file = f"printf by-file >{account}/namespace"
    apps = [start("by-file", by_file), start("by-dns", f"mkfifo {account}/namespace"),
            start("by-env", by_file, POD_NAMESPACE="by-env"),
            start("system", f"printf kube-system >{account}/namespace")]
    for app in apps:
        wait_until_running(app)
        app.popen.stdin.write(b"Stop\n")
    rules = ["--include", f"{name}-*", "--exclude", "namespace:kube-*"]
    listed = json.loads(lab.dotprof("ps", "--json", *rules).stdout)["processes"]
    assert {row["service"]: row["labels"]["namespace"] for row in listed} == {
        f"{name}-{source}": source for source in ("by-file", "by-dns", "by-env")}
