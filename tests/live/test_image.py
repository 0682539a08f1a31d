"""The container image, built and run by buildah as the manifests ask, beside a real process."""

import json
import os
import re
import signal
import subprocess
import urllib.request
from pathlib import Path

import pytest
import yaml

from harness import ROOT, Lab, Process, wait_until
from harness.containers import Image, needs_root, wait_until_running
from harness.distributions import ARCH, made

pytestmark = [pytest.mark.large, needs_root]

SIDECAR_USER = 1654


class Engine:
    """Has the image in a store of its own. With chroot isolation it needs no overlay file system or cgroup."""

    def __init__(self, lab: Lab) -> None:
        made("dist")
        folder = lab.new_folder("engine")
        self._buildah = ["buildah", "--root", folder / "root", "--runroot", folder / "run", "--storage-driver", "vfs"]
        self._call("build", "--quiet", "--pull-never", "--isolation", "chroot", "--build-arg", f"TARGETARCH={ARCH}",
                   "--file", "kubernetes/Dockerfile", "--tag", "dotprof", ".")
        self.entry_point = json.loads(self._call("inspect", "localhost/dotprof"))["OCIv1"]["config"]["Entrypoint"]

    def _call(self, *arguments: object) -> str:
        return subprocess.check_output([*self._buildah, *arguments], cwd=ROOT, text=True).strip()

    def _new_container(self, *options: str) -> str:
        return self._call("from", "--pull-never", "--ulimit", "nofile=1024:1024", "--ulimit", "nproc=4096:4096",
                          *options, "localhost/dotprof")

    def files(self) -> Path:
        return Path(self._call("mount", self._new_container()))

    def container(self, security: dict, *options: object) -> list[object]:
        """What goes before a command that is to run in a new container with a manifest's securityContext."""
        unconfined = security.get("seccompProfile") == {"type": "Unconfined"}
        name = self._new_container(*["--security-opt=seccomp=unconfined"] * unconfined)
        capabilities = [f"--cap-add=CAP_{added}" for added in security["capabilities"].get("add", [])]
        user = [f"--user={security['runAsUser']}"] if "runAsUser" in security else []
        return [*self._buildah, "run", "--isolation", "chroot", *capabilities, *user, *options, name, "--"]


class Pod:
    """The daemon with a manifest's arguments. It has a PID namespace of its own, so it sees only the test's."""

    def __init__(self, lab: Lab, engine: Engine, manifest: str, *options: object) -> None:
        pod = yaml.safe_load((ROOT / "kubernetes" / manifest).read_text())["spec"]["template"]["spec"]
        (self.spec,) = (each for each in pod.get("initContainers", []) + pod["containers"] if each["name"] == "dotprof")
        secrets = lab.new_folder("secrets")
        (secrets / "token").write_text("a-token-for-the-test")
        self._inside = engine.container(self.spec["securityContext"], f"--volume={secrets}:/run/secrets/dotprof:ro",
                                        f"--volume={lab.new_folder('state')}:/var/lib/dotprof", *options)
        arguments = [re.sub(r"^--listen=.*", "--listen=127.0.0.1:0", word) for word in self.spec["args"]]
        self.process: Process = lab.spawn(["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", *self._inside,
                                           *engine.entry_point, *arguments, "--window=1s", "--min-process-age=0s"])
        self.process.wait_for_log("ready")

    def exec(self, *command: str) -> str:
        self.process.assert_running()
        return subprocess.run([*self._inside, *command], check=False, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              text=True).stdout

    def wait_for_profile(self) -> dict:
        """Gives the process's row in the status."""
        wait_until(lambda: "Apps.Basic.Compute" in self.exec("dotprof", "report", "shop", "-t", "cpu"),
                   "a profile in the history", interval=1)
        (row,) = json.loads(self.exec("dotprof", "status", "--json"))["processes"]
        assert (row["service"], row["state"]) == ("shop", "profiling")
        return row

    def entry_pid(self) -> int:
        pid = self.process.pid
        while Path(f"/proc/{pid}/comm").read_text() != "dotprof\n":
            (pid,) = "".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
        return int(pid)


@pytest.fixture(scope="module")
def engine(module_lab: Lab) -> Engine:
    return Engine(module_lab)


def test_the_sidecar_profiles_through_a_shared_tmp_and_stops_cleanly(lab, runtime, engine):
    image, tmp = Image(lab, runtime), lab.new_folder("tmp")
    wait_until_running(image.start_app(image.container(tmp, SIDECAR_USER), "shop"))
    pod = Pod(lab, engine, "sidecar.yaml", "--volume", f"{tmp}:/tmp")
    pod.wait_for_profile()
    status = Path(f"/proc/{pod.entry_pid()}/status").read_text()
    assert f"Uid:\t{SIDECAR_USER}\t" in status and re.search(r"CapEff:\t0+\n", status)
    os.kill(pod.entry_pid(), signal.SIGTERM)
    assert pod.process.wait() == 0


def test_the_daemonset_samples_another_user_in_the_kernel_and_answers_its_probe(lab, runtime, engine):
    pod = Pod(lab, engine, "daemonset.yaml")
    image = Image(lab, runtime)
    wait_until_running(image.start_app(image.container(uid=SIDECAR_USER, beside=pod.process), "shop"))
    assert pod.wait_for_profile()["cpu_source"] == "kernel"
    url = re.search(r"http://127\.0\.0\.1:\d+", pod.process.log())[0]
    with urllib.request.urlopen(url + pod.spec["livenessProbe"]["httpGet"]["path"]) as reply:
        assert reply.status == 200


def test_it_holds_authorities_time_zones_licences_and_a_state_folder_of_its_user(engine):
    files = engine.files()
    assert (files / "etc/ssl/certs/ca-certificates.crt").read_text().count("BEGIN CERTIFICATE") > 100
    assert (files / "usr/share/zoneinfo/Europe/Berlin").read_bytes().startswith(b"TZif")
    assert (files / "usr/share/doc/dotprof/NOTICE").exists()
    assert (files / "usr/share/doc/dotprof/licenses/glibc.txt").exists()
    assert (files / "var/lib/dotprof").stat().st_uid == SIDECAR_USER
    assert (files / "tmp").stat().st_mode & 0o7777 == 0o1777
