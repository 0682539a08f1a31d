"""Applications in other namespaces and of other users: seen from the host, and from a sidecar."""

import json
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from harness.containers import (APP_USER, OTHER_USER, ROOT_USER, Image, child_of, link_or_copy, needs_root,
                                stop_contained, wait_for_profile, wait_until_running)
from harness import wait_until
from harness.compiler import build_app
from harness.publishing import add_host, bundle

USERS = pytest.mark.parametrize("uid", [ROOT_USER, APP_USER], ids=["root", "user"])


def rows(daemon):
    return daemon.status()["processes"]


@needs_root
def test_containers_are_profiled_from_the_host(lab, runtime):
    image = Image(lab, runtime)
    name = lab.folder.name
    linked = lab.new_folder("tmp")
    long_name = "t" * 62  # Fits inside and not from outside, however many digits the pid and the start time have.
    (linked / "real").mkdir()
    (linked / "real").chmod(0o777)
    (linked / long_name).symlink_to("/tmp/real")  # Leads to the socket only inside the container's root.
    apps = {
        f"{name}-root": image.start_app(image.container(), f"{name}-root", KUBERNETES_SERVICE_HOST="set",
                                        HOSTNAME="shop-7d9f"),
        f"{name}-user": image.start_app(image.container(uid=APP_USER), f"{name}-user"),
        f"{name}-long": image.start_app(image.container(linked, OTHER_USER), f"{name}-long",
                                        INNER_TMPDIR=f"/tmp/{long_name}"),
    }
    for app in apps.values():
        wait_until_running(app)
        assert app.output() == "ok 1\n"
    (socket_file,) = (linked / "real").glob("dotnet-diagnostic-1-*")
    assert len(f"/proc/{child_of(apps[f'{name}-long'])}/root/tmp/{long_name}/{socket_file.name}") > 108

    rule = f"{name}-*"
    listed = json.loads(lab.dotprof("ps", "--json", "--include", rule).stdout)["processes"]
    assert {row["service"]: row["pid"] for row in listed} == {service: child_of(app) for service, app in apps.items()}
    assert {row["runtime"] for row in listed} == {runtime.version}

    # The runtime's samples carry the container's thread ids, and get their CPU time from the host's /proc.
    for source in ("runtime", "kernel"):
        daemon = lab.start_daemon("-t", "cpu", "--cpu-source", source, "--overhead", "100%", "--label", "team=blue",
                                  config={"include": [rule], "min_process_age": "0s"})
        for service in apps:
            wait_for_profile(daemon, service)
        labels = daemon.row(child_of(apps[f"{name}-root"]))["labels"]
        assert {"host": socket.gethostname(), "pod": "shop-7d9f", "team": "blue"}.items() <= labels.items()
        daemon.stop()


@needs_root
@USERS
@pytest.mark.parametrize("shared", ["processes", "tmp", "port"])
def test_a_sidecar_profiles_its_application(lab, runtime, shared, uid):
    image = Image(lab, runtime)
    tmp = lab.new_folder("tmp")
    port = image.inside(lab.new_folder("port")) / "dotprof.sock"
    app = image.start_app(image.container(tmp, uid), "shop",
                          **({"DOTNET_DiagnosticPorts": f"{port},nosuspend"} if shared == "port" else {}))
    wait_until_running(app)  # With no daemon yet.
    sidecar = image.container(tmp if shared == "tmp" else None, uid, app if shared == "processes" else None)
    daemon = image.start_daemon(sidecar, *(["--diagnostic-port", port] if shared == "port" else []), uid=uid)
    wait_for_profile(daemon, "shop")
    assert [(row["pid"], row["service"], row["runtime"]) for row in rows(daemon)] == [(1, "shop", runtime.version)]

    if shared != "processes":  # There, the end of pid 1 is the end of the sidecar.
        app.kill()
        wait_until(lambda: not rows(daemon), "the application to be dropped")
    stop_contained(daemon)


@needs_root
def test_a_process_that_shows_in_every_way_is_followed_once(lab, runtime):
    image = Image(lab, runtime)
    tmp = lab.new_folder("tmp")
    apps = [image.start_app(image.container(tmp), service, DOTNET_DiagnosticPorts="/tmp/port") for service in "ab"]
    daemon = image.start_daemon(image.container(tmp, beside=apps[0]), "--diagnostic-port", "/tmp/port")
    for service in "ab":
        wait_for_profile(daemon, service)
    assert sorted((row["service"], row["pid"]) for row in rows(daemon)) == [("a", 1), ("b", 1)]
    stop_contained(daemon)


@needs_root
@pytest.mark.parametrize("shared", ["processes", "tmp"])
def test_a_refused_socket_is_explained_with_both_users(lab, runtime, shared):
    image = Image(lab, runtime)
    tmp = lab.new_folder("tmp")
    app = image.start_app(image.container(tmp, APP_USER), "shop")
    wait_until_running(app)
    sidecar = image.container(tmp if shared == "tmp" else None, OTHER_USER, app if shared == "processes" else None)
    daemon = image.start_daemon(sidecar, uid=OTHER_USER)
    (row,) = wait_until(lambda: rows(daemon), "the refusal")
    refusal = lab.dotprof("record", "-d", "1", wrapper=image.dotprof_in(sidecar), check=False)
    assert refusal.returncode == 1
    for message in (row["reason"], refusal.stderr):
        assert f"uid {APP_USER}" in message and f"uid {OTHER_USER}" in message and "runAsUser" in message
    stop_contained(daemon)


@needs_root
@pytest.mark.parametrize("shared", ["processes", "tmp"])
def test_a_refused_socket_is_no_news_where_the_process_comes_to_the_port(lab, runtime, shared):
    image = Image(lab, runtime)
    tmp = lab.new_folder("tmp")
    port = image.inside(lab.new_folder("port")) / "dotprof.sock"
    app = image.start_app(image.container(tmp, APP_USER), "shop", DOTNET_DiagnosticPorts=f"{port},nosuspend")
    wait_until_running(app)
    sidecar = image.container(tmp if shared == "tmp" else None, OTHER_USER, app if shared == "processes" else None)
    daemon = image.start_daemon(sidecar, "--diagnostic-port", port, uid=OTHER_USER)
    wait_for_profile(daemon, "shop")
    assert "cannot follow" not in daemon.log()
    stop_contained(daemon)


def diagnostic_wakeups(pid):
    """How often the threads that serve diagnostics have gone to sleep."""
    statuses = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]
    return sum(int(text.split("\nvoluntary_ctxt_switches:")[1].split()[0]) for text in statuses
               if text.startswith("Name:\t.NET EventPipe"))


@needs_root
@USERS
def test_a_suspended_application_is_resumed_though_it_is_not_followed(lab, runtime, uid):
    image = Image(lab, runtime)
    port = image.inside(lab.new_folder("port")) / "dotprof.sock"

    def start(service):
        return image.start_app(image.container(uid=APP_USER), service, DOTNET_DiagnosticPorts=str(port))
    early = start("early")
    daemon = image.start_daemon(image.container(uid=uid), "--diagnostic-port", port, "--exclude", "excluded",
                                "--max-processes", "1", uid=uid)
    wait_for_profile(daemon, "early")
    excluded, surplus = start("excluded"), start("surplus")
    for app in (early, excluded, surplus):
        wait_until_running(app)
    wait_until(lambda: len(rows(daemon)) == 2, "the application over the limit")
    assert {row["service"]: row["state"] for row in rows(daemon)} == {"early": "profiling", "surplus": "waiting"}

    def windows():
        return max(row["windows"] for row in rows(daemon))
    before, goal = diagnostic_wakeups(child_of(excluded)), windows() + 2
    wait_until(lambda: windows() >= goal, "two windows")
    assert before > 0 and diagnostic_wakeups(child_of(excluded)) - before < 20, "its spare connection must stay open"
    stop_contained(daemon)


@needs_root
def test_a_suspended_application_is_resumed_though_its_attach_fails(lab, runtime):
    image = Image(lab, runtime)
    port = image.inside(lab.new_folder("port")) / "dotprof.sock"
    daemon = image.start_daemon(image.container(), "--diagnostic-port", port, "--cpu-source", "kernel")
    wait_until_running(image.start_app(image.container(), "shop", DOTNET_DiagnosticPorts=str(port)))
    daemon.wait_for_log("not in our PID namespace")
    stop_contained(daemon)


def publish(lab, runtime, self_contained, single_file):
    """Returns the program, whose entry assembly is Shop."""
    folder = lab.new_folder("published")
    shutil.copytree(build_app(runtime, "Shop").parent, folder, dirs_exist_ok=True)
    if self_contained:
        framework = runtime.root / "shared/Microsoft.NETCore.App" / runtime.version
        native = [*framework.glob("*.so"), *runtime.root.glob("host/fxr/*/libhostfxr.so")]
        for path in [*framework.glob("*.dll"), *([] if single_file else native)]:
            link_or_copy(path, folder / path.name)
        included = [{"name": "Microsoft.NETCore.App", "version": runtime.version}]
        options = {"runtimeOptions": {"includedFrameworks": included}}
        (folder / "Shop.runtimeconfig.json").write_text(json.dumps(options))
    host = "singlefilehost" if self_contained and single_file else "apphost"  # The first has the runtime linked in.
    if single_file:
        program = bundle(lab, runtime, folder / "Shop.dll", host=host)
        return program.rename(program.with_name("renamed"))
    return add_host(lab, runtime, folder / "Shop.dll")


@pytest.mark.runtimes(8)
def test_single_file_and_self_contained_applications_are_recognised(lab, runtime):
    for self_contained, single_file in ((False, True), (True, False), (True, True)):
        app = lab.spawn([publish(lab, runtime, self_contained, single_file), "Basic", "Spin 1"],
                        env={"DOTNET_ROOT": "/nowhere" if self_contained else str(runtime.root)},
                        stdin=subprocess.PIPE, bufsize=0)
        app.popen.stdin.write(b"Pid\n")
        wait_until_running(app)
        daemon = lab.start_daemon(targets=[app.pid])
        wait_for_profile(daemon, "Shop")
        assert daemon.row(app.pid)["runtime"] == runtime.version
        daemon.stop()
        assert json.loads(daemon.run("vitals", "--json").stdout)["processes"][0]["assembly_version"] == "0.0.0.0"
        app.kill()
