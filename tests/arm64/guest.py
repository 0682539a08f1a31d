"""An emulated arm64 machine with Debian's kernel, NuGet's .NET runtimes, and no network."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Sequence

from harness import BUILD, ROOT, Runtime, find_runtimes
from harness.compiler import CORE, build_app
from harness.nuget import nuget_package
from harness.paths import CACHE

HERE = Path(__file__).resolve().parent
FOLDER = CACHE / "arm64"
SYSROOT = FOLDER / "sysroot"
JOB = BUILD / "arm64" / "job"  # /mnt inside
CC = ["aarch64-linux-gnu-gcc", f"--sysroot={SYSROOT}", "-O1"]
RUNTIMES = {8: "8.0.31", 9: "9.0.20", 10: "10.0.12", 11: "11.0.0"}
MODULES = ["virtio_mmio", "netfs", "fscache", "9pnet", "9pnet_virtio", "9p"]  # each after those that it needs

# It signs return addresses, with a cheap cipher.
CPU = "max,sve=off,sme=off,pauth-impdef=on"

# Its clock counts instructions, at 8 ns each. So the load here changes nothing there, and a timer can interrupt any
# instruction, not only the last of a block.
MACHINE = ["-machine", "virt", "-cpu", CPU, "-icount", "shift=3", "-m", "3G", "-nic", "none",
           "-display", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot"]


def install_runtime(major: int) -> Runtime:
    """Lays a runtime pack out as an installation, where the harness inside looks for one."""
    version = RUNTIMES[major]
    runtime = Runtime(major, version, FOLDER / "cache" / "dotprof" / f"dotnet-{major}" / "lib" / "dotnet")
    framework, resolver = runtime.root / "shared" / CORE / version, runtime.root / "host" / "fxr" / version
    if runtime.host.exists() and framework.exists():
        return runtime
    shutil.rmtree(runtime.root, ignore_errors=True)
    pack = nuget_package(f"{CORE}.Runtime.linux-arm64", version) / "runtimes" / "linux-arm64"
    for part in (pack / "native", pack / "lib" / f"net{major}.0"):
        shutil.copytree(part, framework, dirs_exist_ok=True, copy_function=shutil.copyfile)
    resolver.mkdir(parents=True)
    (framework / "libhostfxr.so").rename(resolver / "libhostfxr.so")
    # Nothing is compiled inside, but the harness names the folder of compiled scenarios after the SDK.
    here = find_runtimes().get(major)
    for compiler in here.root.glob(f"sdk/{major}.*/Roslyn/bincore/csc.dll") if here else []:
        stand_in = runtime.root / compiler.relative_to(here.root)
        stand_in.parent.mkdir(parents=True)
        stand_in.touch()
    subprocess.run([*CC, HERE / "muxer.c", f"-L{resolver}", "-lhostfxr", f"-Wl,-rpath,$ORIGIN/host/fxr/{version}",
                    "-o", runtime.host], check=True)
    return runtime


def stage(programs: Sequence[Path] = ()) -> None:
    """Makes JOB/checkout: the live tests, and a build/ with dotprof, `programs` and the compiled scenarios."""
    checkout = JOB / "checkout"
    shutil.rmtree(checkout, ignore_errors=True)
    apps = [build_app(install_runtime(major)).parents[1] for major in RUNTIMES]
    for folder in {ROOT / "tests" / "live", ROOT / "tests" / "apps", *apps}:
        shutil.copytree(folder, checkout / folder.relative_to(ROOT), ignore=shutil.ignore_patterns("__pycache__"))
    for program in (BUILD / "arm64" / "dotprof", *programs):
        shutil.copy(program, checkout / "build")
    subprocess.run([*CC, "-shared", "-fPIC", "-mbranch-protection=pac-ret", HERE / "calls.c",
                    "-o", checkout / "build" / "libcalls.so"], check=True)


def _write_initramfs(path: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for folder in ("bin", "modules", "new"):
            (root / folder).mkdir()
        shutil.copy(SYSROOT / "bin" / "busybox", root / "bin")
        shutil.copy(HERE / "init.sh", root / "init")
        for number, module in enumerate(MODULES):
            for found in FOLDER.glob(f"kernel/**/{module}.ko*"):
                shutil.copy(found, root / "modules" / f"{number}-{found.name}")
        subprocess.run(["sh", "-c", 'find . | cpio --quiet -o -H newc -R 0:0 >"$0"', path], cwd=root, check=True)


def run(script: str, timeout: float) -> bool:
    """Boots, runs a shell script as root, and says whether that succeeded. Only JOB is writable."""
    JOB.mkdir(parents=True, exist_ok=True)
    (JOB / "job.sh").write_text(script)
    (JOB / "status").write_text("")
    for mount_point in ("cache", "dev", "mnt", "proc", "run", "sys", "tmp"):
        (SYSROOT / mount_point).mkdir(exist_ok=True)
    _write_initramfs(JOB / "initramfs")
    (kernel,) = FOLDER.glob("kernel/boot/vmlinuz-*")
    command = ["qemu-system-aarch64", *MACHINE, "-kernel", kernel, "-initrd", JOB / "initramfs",
               "-append", "console=ttyAMA0 quiet panic=-1 cryptomgr.notests"]
    for tag, folder in {"sysroot": SYSROOT, "cache": FOLDER / "cache", "job": JOB}.items():
        access = "off" if folder == JOB else "on"
        command += ["-fsdev", f"local,id={tag},path={folder},security_model=none,multidevs=remap,readonly={access}",
                    "-device", f"virtio-9p-device,fsdev={tag},mount_tag={tag}"]
    subprocess.run(command, stdin=subprocess.DEVNULL, timeout=timeout, check=True)
    return (JOB / "status").read_text().strip() == "0"
