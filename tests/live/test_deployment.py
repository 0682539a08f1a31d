"""The package, `make install`, the unit and the Kubernetes examples, under a real systemd in a throw-away machine."""

import json
import os
import shlex
import shutil
import subprocess

import pytest
import yaml

from harness import ROOT, wait_until
from harness.machine import Machine
from harness.shop import build_shop

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="booting systemd in namespaces needs root")

SHOP_URL = "http://127.0.0.1:5080"
BUSY_METHOD = "Shop.Catalog.EditDistance"
FROM_THE_CLUSTER = {"spec.nodeName": "node-7", "metadata.namespace": "payments"}
FAST_CONFIG = '{"window": "1s", "min_process_age": "0s", "exclude": ["load"]}'
CAP_DAC_OVERRIDE, CAP_SYS_PTRACE, CAP_SYS_ADMIN, CAP_PERFMON, CAP_BPF = 1, 19, 21, 38, 39


class Host:
    """A machine with the sample shop, its user `app`, and no sight of the checkout."""

    def __init__(self, machine, share, runtime):
        self.run, self.machine, self._share = machine.run, machine, share
        self._shop = f"{runtime.host} /opt/shop/shop.dll"
        self.run(f"mount -t tmpfs checkout-is-gone {ROOT} || test ! -e {ROOT}; useradd --uid 1654 app")
        self.run(f"cp -R {share}/shop /opt/shop")

    def install_package(self):
        self.run(f"dpkg --install {self._share}/dotprof_*.deb; systemctl is-active dotprof")

    def start(self, unit, command, *properties):
        options = " ".join(f"-p {shlex.quote(text)}" for text in properties)
        self.run(f"systemd-run --collect --unit={unit} -p TimeoutStopSec=10 {options} {command}")

    def start_shop(self, *properties):
        limit = "Environment=DOTNET_GCHeapHardLimit=10000000"
        self.start("shop", f"{self._shop} --urls {SHOP_URL}", "User=app", limit, *properties)
        self.run(f"curl --fail --silent --retry 80 --retry-delay 1 --retry-connrefused {SHOP_URL}/products/1")
        self.start("load", f"{self._shop} load {SHOP_URL} 2 10", "User=app", limit, "StandardOutput=null",
                   "Environment=DOTNET_EnableDiagnostics=0 DOTPROF_SERVICE=load")

    def stop(self, *units):
        self.run(f"systemctl stop {' '.join(units)}", check=False)

    def start_service(self, *overrides):
        """Starts it afresh, with no history."""
        self.machine.write("/run/systemd/system/dotprof.service.d/test.conf", "\n".join(["[Service]", *overrides]))
        self.machine.write("/etc/dotprof/config.json", FAST_CONFIG)
        self.run("systemctl daemon-reload; systemctl stop dotprof; rm -rf /var/lib/dotprof; systemctl reset-failed; "
                 "systemctl start dotprof")

    def shop_status(self, options=""):
        rows = json.loads(self.run(f"dotprof status --json {options}").stdout)["processes"]
        return next((row for row in rows if row["service"] == "shop"), {})

    def has_frame(self, name):
        return name in self.run("dotprof report shop -o /run/shop.folded; cat /run/shop.folded").stdout

    def wait_for_profile(self, options=""):
        self.wait_for(lambda: BUSY_METHOD in self.run(f"dotprof report shop {options}", check=False).stdout,
                      "the shop's profile", options)

    def wait_for(self, condition, what, options=""):
        try:
            wait_until(condition, what, interval=0.5)
        except TimeoutError as error:
            status = self.run(f"dotprof status {options}", check=False)
            raise TimeoutError(f"{error}\n{status.stdout}{status.stderr}{self.machine.journal()}") from None


def make_share(lab, runtime):
    share = lab.new_folder("share")
    shutil.copytree(build_shop(runtime).parent, share / "shop")
    return share


@pytest.fixture(scope="module")
def packaged(module_lab, module_runtime):
    """A machine on which the .deb is installed."""
    share = make_share(module_lab, module_runtime)
    subprocess.run(["make", "deb", f"DEB_DIR={share}"], cwd=ROOT, check=True,
                   env={**os.environ, "DEB_BUILD_OPTIONS": "noautodbgsym", "DEB_CFLAGS_APPEND": "-g0 -Og"})
    shutil.rmtree(share / "source")
    with Machine(module_lab, [share, module_runtime.root]) as machine:
        host = Host(machine, share, module_runtime)
        host.install_package()
        host.run("useradd --create-home --groups dotprof member; useradd --create-home stranger")
        yield host


@pytest.fixture
def service(packaged):
    """The same, with the service following the shop."""
    if packaged.machine.unit_property("shop", "ActiveState") != "active":
        packaged.start_shop("PrivateTmp=yes")
    packaged.start_service()
    packaged.wait_for_profile()
    return packaged


def test_the_package_is_complete_and_its_unit_verifies(packaged):
    verify = packaged.run("systemd-analyze verify dotprof.service")
    assert verify.stdout + verify.stderr == ""
    assert packaged.machine.unit_property("dotprof", "UnitFileState") == "enabled"
    assert "/etc/dotprof/config.json" in packaged.run("dpkg-query --show -f '${Conffiles}' dotprof").stdout
    files = packaged.run("dpkg --listfiles dotprof").stdout.split()
    assert {"/usr/share/man/man1/dotprof.1.gz", "/usr/share/bash-completion/completions/dotprof"} <= set(files)


def test_the_service_profiles_another_users_process(service):
    pid = service.machine.unit_property("dotprof", "MainPID")
    status = dict(line.split(":\t", 1) for line in service.run(f"cat /proc/{pid}/status").stdout.splitlines())
    assert status["Uid"].split()[1] == service.run("id -u dotprof").stdout.strip() != "0"
    assert int(status["CapEff"], 16) == 1 << CAP_DAC_OVERRIDE | 1 << CAP_SYS_PTRACE | 1 << CAP_PERFMON | 1 << CAP_BPF
    assert status["Seccomp"] == "2"
    assert service.shop_status()["cpu_source"] == "kernel"
    service.wait_for(lambda: "RenderInvoice" in service.run("dotprof report shop -t alloc", check=False).stdout,
                     "the shop's allocations")
    service.wait_for(lambda: service.has_frame("[kernel]") and service.has_frame("[libcoreclr.so]"), "native frames")
    assert service.machine.journal("--quiet --unit=dotprof --priority=err") == ""


def test_members_of_the_group_read_and_others_do_nothing(service):
    assert "shop" in service.run("dotprof status", user="member").stdout
    assert "== cpu" in service.run("dotprof record shop --daemon -d 1s", user="member").stdout
    refused = service.run("dotprof set shop types=none", user="member", check=False)
    assert refused.returncode == 1 and "root" in refused.stderr
    assert "cpu" in service.shop_status()["types"]
    for command in ("status", "report shop", "set shop types=none", "record shop --daemon -d 1s"):
        refused = service.run(f"dotprof {command}", user="stranger", check=False)
        assert (refused.returncode, refused.stdout) == (1, "") and "group" in refused.stderr, refused.stderr

    for stop in ("systemctl stop dotprof", "systemctl start dotprof; systemctl kill -s KILL dotprof; "
                                           "systemctl stop dotprof"):
        service.run(stop)
        assert BUSY_METHOD in service.run("dotprof report shop", user="member").stdout


def test_reload_applies_a_good_file_and_refuses_a_bad_one(service):
    pid = service.machine.unit_property("dotprof", "MainPID")
    service.machine.write("/etc/dotprof/config.json", '{\n"typs": "cpu"}')
    assert service.run("systemctl reload dotprof", check=False).returncode != 0
    assert "config.json:2: unknown setting 'typs'" in service.machine.journal("--unit=dotprof --priority=err")
    service.machine.write("/etc/dotprof/config.json", '{"types": "heap"}')
    service.run("systemctl reload dotprof")
    service.wait_for(lambda: "heap" in service.shop_status()["types"], "the new types")
    assert service.machine.unit_property("dotprof", "MainPID") == pid


@pytest.mark.parametrize("capability", ["CAP_SYS_PTRACE", "CAP_DAC_OVERRIDE", "CAP_PERFMON"])
def test_each_capability_is_needed(service, capability):
    service.start_service(f"AmbientCapabilities=~{capability}")
    if capability == "CAP_PERFMON":
        service.wait_for_profile()
        assert not service.has_frame("[kernel]")
    else:
        service.wait_for(lambda: "another user" in service.run("dotprof status").stdout, "the refusal")


@pytest.mark.large
def test_the_drop_in_for_paranoid_kernels_lets_the_service_sample_by_cap_sys_admin(service):
    folder = "/etc/systemd/system/dotprof.service.d"
    service.run(f"install -D -m 644 -t {folder} /usr/share/dotprof/perf-paranoid.conf")
    try:
        service.start_service("AmbientCapabilities=~CAP_PERFMON")
        pid = service.machine.unit_property("dotprof", "MainPID")
        held = int(service.run(f"grep CapEff /proc/{pid}/status").stdout.split()[1], 16)
        assert held == 1 << CAP_DAC_OVERRIDE | 1 << CAP_SYS_PTRACE | 1 << CAP_SYS_ADMIN | 1 << CAP_BPF
        service.wait_for_profile()
        service.wait_for(lambda: service.has_frame("[kernel]"), "time in the kernel")
    finally:
        service.run(f"rm -r {folder}")


def test_the_watchdog_replaces_a_wedged_daemon(packaged):
    packaged.start_service("WatchdogSec=6", "RestartSec=0")

    def get(name):
        return packaged.machine.unit_property("dotprof", name)
    pid, first_ping = get("MainPID"), get("WatchdogTimestampMonotonic")
    wait_until(lambda: get("WatchdogTimestampMonotonic") != first_ping, "a ping")
    assert get("MainPID") == pid
    packaged.run(f"kill -STOP {pid}")
    wait_until(lambda: get("MainPID") not in (pid, "0") and get("ActiveState") == "active", "a new daemon")
    assert "Watchdog timeout" in packaged.machine.journal()


def test_remove_keeps_the_history_and_purge_deletes_it(packaged):
    packaged.start_service()
    packaged.run("dpkg --remove dotprof; test -f /var/lib/dotprof/profiles.db; test -f /etc/dotprof/config.json")
    assert packaged.machine.unit_property("dotprof", "ActiveState") == "inactive"
    packaged.run("dpkg --purge dotprof; test ! -e /var/lib/dotprof; test ! -e /etc/dotprof")
    packaged.install_package()


def environment_of(container):
    """As unit properties, with $(NAME) expanded as Kubernetes does."""
    env = {}
    for entry in container.get("env", []):
        env[entry["name"]] = entry.get("value") or FROM_THE_CLUSTER[entry["valueFrom"]["fieldRef"]["fieldPath"]]
        for name, value in env.items():
            env[entry["name"]] = env[entry["name"]].replace(f"$({name})", value)
    return [f"Environment={name}={value}" for name, value in env.items()]


@pytest.mark.parametrize("manifest", ["sidecar.yaml", "sidecar-port.yaml", "daemonset.yaml"])
def test_a_kubernetes_example_works_with_its_arguments_and_privileges(packaged, manifest):
    pod = yaml.safe_load((ROOT / "kubernetes" / manifest).read_text())["spec"]["template"]["spec"]
    containers = {container["name"]: container for container in pod["containers"] + pod.get("initContainers", [])}
    ours = containers["dotprof"]
    context = {**pod.get("securityContext", {}), **ours["securityContext"]}
    assert {mount["name"] for mount in ours["volumeMounts"]} == {volume["name"] for volume in pod["volumes"]}

    packaged.stop("dotprof", "load", "shop", "pod")
    volumes = packaged.run("mktemp -d -p /run").stdout.strip()
    packaged.run(f"cd {volumes}; chmod 755 .; mkdir -m 777 sockets history token; echo 0123456789abcdef >token/token")

    def mounts(container):
        packaged.run("mkdir -p " + " ".join(mount["mountPath"] for mount in container["volumeMounts"]))
        return [f"BindPaths={volumes}/{mount['name']}:{mount['mountPath']}" for mount in container["volumeMounts"]]
    sees_processes = pod.get("hostPID") or pod.get("shareProcessNamespace")
    isolation = "" if sees_processes else "unshare --pid --fork --kill-child --mount-proc"
    capabilities = "".join(f",+{name.lower()}" for name in context["capabilities"].get("add", []))
    privileges = f"setpriv --reuid={context['runAsUser']} --regid={context['runAsGroup']} --clear-groups " \
                 f"--no-new-privs --bounding-set=-all{capabilities}"
    packaged.start("pod", f"{isolation} {privileges} dotprof {shlex.join(ours['args'])} --window=1s",
                   "ProtectSystem=strict", *mounts(ours), *environment_of(ours))
    shop = containers.get("shop")
    packaged.machine.write(f"{volumes}/account/namespace", FROM_THE_CLUSTER["metadata.namespace"])
    packaged.start_shop(*(mounts(shop) + environment_of(shop) if shop else ["PrivateTmp=yes"]),
                        "Environment=KUBERNETES_SERVICE_HOST=set HOSTNAME=shop-7d9f",
                        f"BindReadOnlyPaths={volumes}/account:/run/secrets/kubernetes.io/serviceaccount")

    packaged.wait_for_profile(f"--state-dir {volumes}/history")
    labels = packaged.shop_status(f"--state-dir {volumes}/history")["labels"]
    assert {"namespace": "payments", "pod": "shop-7d9f", "node": "node-7", "host": "node-7"}.items() <= labels.items()
    url = f"http://127.0.0.1:{ours['ports'][0]['containerPort']}"
    probe = ours.get("livenessProbe", {"httpGet": {"path": "/healthz"}})
    packaged.run(f"curl --fail --silent --header 'Host: 10.0.0.7' {url}{probe['httpGet']['path']}")
    packaged.stop("load", "shop", "pod")


@pytest.mark.large
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_make_install_from_a_clone_outlives_the_clone(lab, module_runtime):
    share = make_share(lab, module_runtime)
    subprocess.run(["git", "clone", "--quiet", "--bare", "--no-hardlinks", ROOT, share / "dotprof.git"], check=True)
    with Machine(lab, [share, module_runtime.root]) as machine:
        host = Host(machine, share, module_runtime)
        host.run(f"git clone file://{share}/dotprof.git /tmp/clone; make -C /tmp/clone -j$(nproc) CFLAGS=-Og install",
                 timeout=900)
        machine.write("/etc/dotprof/config.json", FAST_CONFIG)
        host.run("make -C /tmp/clone install; rm -rf /tmp/clone; systemd-sysusers; systemctl enable --now dotprof")
        assert host.run("cat /etc/dotprof/config.json").stdout == FAST_CONFIG
        host.start_shop()
        host.wait_for_profile()
