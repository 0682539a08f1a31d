"""Runs the unit tests that it is given, and tests/live/on_arm64.py, for arm64. See `make test-arm64`."""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import guest

# These need a real kernel, or fork beside threads. The others run on the emulated processor alone, which is faster.
NEEDS_KERNEL = {"test_filter", "test_kernel_sampler", "test_native_loader", "test_process_facts"}
LEFT_OUT = {"test_upgrade": "it crashes qemu-user, and takes over nine minutes on the emulated machine"}
PARANOID = "/proc/sys/kernel/perf_event_paranoid"


def run_without_kernel(programs: list[Path]) -> list[Path]:
    """Gives those that failed. The emulator looks for any path under its prefix first, so only libraries are there."""
    with tempfile.TemporaryDirectory() as prefix:
        Path(prefix, "usr").mkdir()
        for folder in ("lib", "usr/lib"):
            Path(prefix, folder).symlink_to(guest.SYSROOT / folder)
        emulator = ["qemu-aarch64", "-E", "CK_TIMEOUT_MULTIPLIER=10", "-cpu", guest.CPU, "-L", prefix]
        return [program for program in programs if subprocess.run([*emulator, program], check=False).returncode != 0]


def job(programs: list[Path], keywords: str) -> str:
    """Debian's kernel lets no user sample. The unit tests need one who may, and the live tests get the default back."""
    return "\n".join([
        "cp -R /mnt/checkout /tmp", "cd /tmp/checkout", f"level=$(cat {PARANOID})", f"echo 2 >{PARANOID}",
        *(f"build/{program.name} || failed=1" for program in programs), f"echo $level >{PARANOID}",
        f"python3 -m pytest -v --tb=short --color=no -k {shlex.quote(keywords)} tests/live/on_arm64.py",
        "exit ${failed:-0}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="picks live tests, as in pytest")
    parser.add_argument("programs", nargs="*", type=Path)
    arguments = parser.parse_args()
    for name in LEFT_OUT.keys() & {program.name for program in arguments.programs}:
        print(f"Skipped {name}: {LEFT_OUT[name]}", flush=True)
    programs = [program for program in arguments.programs if program.name not in LEFT_OUT]
    with_kernel = [program for program in programs if program.name in NEEDS_KERNEL]
    failed = run_without_kernel([program for program in programs if program not in with_kernel])
    guest.stage(with_kernel)
    if not guest.run(job(with_kernel, arguments.k), timeout=3 * 3600):
        failed.append("the emulated machine")
    sys.exit(f"Failed: {', '.join(map(str, failed))}" if failed else 0)


if __name__ == "__main__":
    main()
