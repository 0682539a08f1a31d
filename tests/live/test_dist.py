"""The program from `make dist`, in roots that hold nothing else, or another system's files, against real processes."""

import contextlib
import datetime
import json
import os
import re
import shlex
import shutil
import socket
import ssl
import subprocess
import tarfile
import threading
import urllib.request
import zoneinfo
from pathlib import Path
from typing import Iterator

import pytest

from harness import BUILD, ROOT, Daemon, Folded, Lab, wait_until
from harness.containers import needs_root
from harness.cpu_recording import KERNEL, wait_for_cpu
from harness.distributions import ARCH, debian_system, made, old_glibc
from harness.receiver import Receiver
from test_top import GUILTY_FIRST, Terminal

pytestmark = [pytest.mark.large, needs_root]

THROWN = "throw System.InvalidOperationException"
PUSH_HOST = "pyroscope.test"
# As on Fedora and SUSE. A static glibc that obeyed it would load another glibc's plug-ins.
FOREIGN_NSSWITCH = "passwd: compat systemd\nhosts: myhostname mdns4_minimal [NOTFOUND=return] nis files dns\n"


class Root:
    """A folder that is the whole file system of what runs in it, with /proc and the unpacked tarball."""

    def __init__(self, lab: Lab, system: str = "empty") -> None:
        self.lab = lab
        self.folder = lab.new_folder("root")
        if system == "musl":
            shutil.copytree(debian_system("this", "musl"), self.folder, symlinks=True, dirs_exist_ok=True)
        elif system == "glibc-2.17":
            shutil.copytree(old_glibc() / "lib64", self.folder / "lib64", ignore_dangling_symlinks=True,
                            ignore=shutil.ignore_patterns("*.a", "locale"))
            (self.folder / "lib").symlink_to("lib64")
            self.write("etc/nsswitch.conf", FOREIGN_NSSWITCH)
        (self.folder / "proc").mkdir(exist_ok=True)
        with tarfile.open(made("dist")) as tarball:
            tarball.extractall(self.folder / "any where")
        (program,) = self.folder.glob("any where/*/dotprof")
        # A wrapper, which runs ours in place of the dotprof that follows it.
        self.wrapper = ["unshare", "--mount", "sh", "-c", 'mount --bind /proc "$0/proc" && root=$0 program=$1 && '
                        'shift 2 && unset TMPDIR && export DOTPROF_STATE_DIR=/state && exec chroot "$root" "$program" '
                        '"$@"', self.folder, "/" / program.relative_to(self.folder)]

    def write(self, name: str, content: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(content)

    def run(self, *arguments: object, **env: str) -> str:
        return self.lab.dotprof(*arguments, wrapper=self.wrapper, env=env).stdout

    def start_daemon(self, app, *arguments: object, **env: str) -> Daemon:
        daemon = self.lab.start_daemon("--overhead", "100%", *arguments, targets=[app.pid], wrapper=self.wrapper,
                                       state_dir=self.folder / "state", env=env)
        daemon.wait_for_windows(app.pid)
        return daemon


@pytest.fixture
def root(lab: Lab) -> Root:
    return Root(lab)


@contextlib.contextmanager
def name_server() -> Iterator[str]:
    """Answers that every name is 127.0.0.1. Gives its own address."""
    address = f"127.53.{os.getpid() >> 8 & 255}.{os.getpid() % 254 + 1}"

    def serve() -> None:
        while (received := server.recvfrom(512))[0]:
            query, client = received
            question = query[12:query.index(0, 12) + 5]
            is_ipv4 = question[-4:-2] == b"\0\1"
            answer = b"\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\x7f\0\0\1" if is_ipv4 else b""
            server.sendto(query[:2] + b"\x81\x80\0\1\0" + bytes([is_ipv4]) + bytes(4) + question + answer, client)
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind((address, 53))
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield address
        finally:
            server.sendto(b"", (address, 53))
            thread.join()


def make_certificate(folder: Path) -> tuple[ssl.SSLContext, str]:
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=receiver", "-addext",
                    f"subjectAltName=DNS:{PUSH_HOST}", "-keyout", key, "-out", certificate], check=True,
                   capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, certificate.read_text()


def test_the_tarball_has_one_folder_with_a_static_program_and_the_licence_of_each_library(root):
    assert re.fullmatch(rf"build/dist/dotprof-[\d.]+-linux-{ARCH}\.tar\.gz", str(made("dist").relative_to(ROOT)))
    (folder,) = (root.folder / "any where").iterdir()
    headers = subprocess.check_output(["readelf", "--wide", "--dynamic", "--program-headers", folder / "dotprof"],
                                      text=True)
    assert "INTERP" not in headers and "NEEDED" not in headers
    assert "PIE" in headers and re.search(r"GNU_STACK.* RW ", headers)

    static = BUILD / "static" / ARCH
    linked = set(re.findall(r"/lib([\w-]+?)(?:_a|_eh|-[\d.]+)?\.a\(", (static / "link.map").read_text()))
    sources = {"c": "glibc", "m": "glibc", "crypto": "openssl", "ssl": "openssl", "dw": "elfutils", "elf": "elfutils",
               "ncursesw": "ncurses", "tinfo": "ncurses", "protobuf-nanopb": "nanopb", "uv": "libuv1", "z": "zlib",
               "iberty": "libiberty", "md": "libmd", "microhttpd": "libmicrohttpd"}
    notice = (folder / "NOTICE").read_text()
    assert len(linked) >= 15
    for source in {sources.get(name, name) for name in linked - {"gcc"}}:
        assert re.search(rf"^  {source} +\d", notice, re.M)
        text = (folder / "licenses" / f"{source}.txt").read_text()
        assert "opyright" in text
        for common in re.findall(r"common-licenses/([\w.-]*\w)", text):
            assert (folder / "licenses/common" / common).stat().st_size > 1000
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in (folder / "licenses/common/LGPL-3").read_text()


@pytest.mark.parametrize("system", ["empty", "musl", "glibc-2.17"])
def test_the_daemon_keeps_serves_and_pushes_a_history(lab, runtime, system):
    root = Root(lab, system)
    service = "caf\u00e9\U0001F600"
    app = lab.start_app(runtime, "Served", env={"DOTPROF_SERVICE": service})
    with Receiver() as receiver:
        daemon = root.start_daemon(app, "--push", receiver.url, "--listen", "127.0.0.1:0")
        app.call("Throw", 7)
        wait_until(lambda: receiver.total_of(THROWN) == 7, "the throws to arrive")
        assert service in root.run("status")
        with urllib.request.urlopen(re.search(r"http://127\.0\.0\.1:\d+", daemon.log().replace(receiver.url, ""))[0]
                                    + "/api/history/services") as reply:
            assert service in json.dumps(json.load(reply), ensure_ascii=False)
        daemon.stop()
    root.run("report", service, "-t", "exceptions", "-o", "/thrown.folded")
    assert Folded.read(root.folder / "thrown.folded").total_of(THROWN) == 7


def test_native_code_is_unwound_to_its_managed_caller(lab, runtime, root):
    app = lab.start_app(runtime, "Callers")
    recording = lab.record(app.pid, *KERNEL, wrapper=root.wrapper)
    app.call("Zlib")
    wait_for_cpu(app, 1)
    recording.stop()
    profile = Folded.read(root.folder / "profile.folded")
    packing = profile.under(re.compile(r"libz\.so|^deflate$"))
    assert packing.total > 0.7 * profile.total
    assert packing.under("compress2").total_of("Callers.Pack") > 0.95 * packing.total


@pytest.mark.parametrize("system, look_up, bundle", [
    ("empty", "dns", "etc/ssl/certs/ca-certificates.crt"), ("glibc-2.17", "dns", "etc/pki/tls/certs/ca-bundle.crt"),
    ("musl", "hosts", "etc/ssl/cert.pem"), ("empty", "hosts", "etc/ssl/ca-bundle.pem"),
    ("empty", "hosts", "SSL_CERT_FILE")])
def test_https_push_looks_up_the_host_and_trusts_the_systems_authorities(lab, runtime, system, look_up, bundle):
    root = Root(lab, system)
    context, certificate = make_certificate(lab.folder)
    root.write(bundle, certificate)
    root.write("etc/passwd", "keeper:x:0:0::/:\n")
    app = lab.start_app(runtime, "Served")
    with Receiver(tls=context) as receiver, name_server() as address:
        if look_up == "dns":
            root.write("etc/resolv.conf", f"nameserver {address}\n")
        else:
            root.write("etc/hosts", f"127.0.0.1 {PUSH_HOST}\n")
        daemon = root.start_daemon(app, "--push", receiver.url.replace("127.0.0.1", PUSH_HOST),
                                   SSL_CERT_FILE="/SSL_CERT_FILE" * (bundle == "SSL_CERT_FILE"), SSL_CERT_DIR="")
        app.call("Throw", 3)
        wait_until(lambda: receiver.total_of(THROWN) == 3, "the throws to arrive")
        assert ".so" not in Path(f"/proc/{daemon.pid}/maps").read_text()
        daemon.stop()
    listed = [root.run("ps", "--include", f"pid:{app.pid}", "--exclude", f"user:{user}").split()
              for user in ("root", "keeper")]
    assert [str(app.pid) in words for words in listed] == [True, False]


def test_https_push_refuses_a_server_that_no_authority_vouches_for(lab, runtime, root):
    context, _ = make_certificate(lab.folder)
    root.write("etc/hosts", f"127.0.0.1 {PUSH_HOST}\n")
    app = lab.start_app(runtime, "Served")
    with Receiver(tls=context) as receiver:
        daemon = root.start_daemon(app, "--push", receiver.url.replace("127.0.0.1", PUSH_HOST), SSL_CERT_FILE="",
                                   SSL_CERT_DIR="")
        app.call("Throw", 1)
        wait_until(lambda: "push_ca_file" in (daemon.status()["push"]["problem"] or ""), "the refusal")
        assert not receiver.attempts


def test_times_are_in_the_roots_zone(lab, runtime, root):
    app = lab.start_app(runtime, "Served", name="shop")
    began = datetime.datetime.now()
    root.start_daemon(app).stop()
    ended = datetime.datetime.now()

    def assert_shown_in(zone: datetime.tzinfo, **env: str) -> None:
        shown = re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d", root.run("report", "shop", "-t", "cpu", **env))[0]
        first, last = (f"{moment.astimezone(zone):%F %R}" for moment in (began - datetime.timedelta(seconds=2), ended))
        assert first <= shown <= last
    kathmandu = zoneinfo.ZoneInfo("Asia/Kathmandu")
    assert_shown_in(kathmandu, TZ="<+0545>-5:45")
    (root.folder / "usr/share/zoneinfo/Asia").mkdir(parents=True)
    shutil.copy("/usr/share/zoneinfo/Asia/Kathmandu", root.folder / "usr/share/zoneinfo/Asia")
    assert_shown_in(kathmandu, TZ="Asia/Kathmandu")
    (root.folder / "etc").mkdir()
    shutil.copy("/usr/share/zoneinfo/America/St_Johns", root.folder / "etc/localtime")
    root.wrapper = ["env", "-u", "TZ", *root.wrapper]
    assert_shown_in(zoneinfo.ZoneInfo("America/St_Johns"))


def test_top_fills_a_terminal_that_nothing_describes_in_a_locale_that_is_not_installed(lab, runtime, root):
    app = lab.start_app(runtime, "Spike", env={"DOTPROF_SERVICE": "caf\u00e9\u8a08"})
    app.call("Steady")
    app.call("KeepBurning")
    (lab.folder / "top.sh").write_text(shlex.join(map(str, ["env", "LC_ALL=en_US.UTF-8", "TERM=xterm", *root.wrapper,
                                                            "dotprof", "top", app.pid])))
    terminal = Terminal(lab)
    try:
        terminal.press("sh top.sh; echo status $?", "Enter")
        terminal.expect(rf"(?s)\Acaf\u00e9\u8a08 \(pid {app.pid}\).*q quit")
        terminal.expect(GUILTY_FIRST)
        terminal.press("Right")
        terminal.expect(r"CALLERS OF Apps\.Spike\.Guilty")
        terminal.press("q")
        terminal.expect(r"\nstatus 0")
    finally:
        terminal.tmux("kill-server")


@pytest.mark.parametrize("abstract", [False, True], ids=["path", "abstract"])
def test_systemd_is_told_of_start_life_and_stop(lab, runtime, root, abstract):
    app = lab.start_app(runtime)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{root.folder}" if abstract else str(root.folder / "notify"))
        manager.settimeout(60)
        heard = []
        listener = threading.Thread(target=lambda: heard.extend(iter(lambda: manager.recv(64), b"STOPPING=1")) or
                                    heard.append("stopped"))
        listener.start()
        daemon = root.start_daemon(app, NOTIFY_SOCKET=f"@{root.folder}" if abstract else "/notify",
                                   WATCHDOG_USEC="400000")
        wait_until(lambda: heard.count(b"WATCHDOG=1") >= 2, "the watchdog to be fed")
        daemon.stop()
        listener.join()
    assert heard.count(b"READY=1") == 1 and heard[-1] == "stopped"
