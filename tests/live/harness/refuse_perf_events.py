"""Runs a command under a seccomp filter that refuses perf_event_open, as container runtimes do."""

import ctypes
import errno
import os
import platform
import struct
import sys

PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}[platform.machine()]
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2
LOAD_WORD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
FAIL_WITH, ALLOW = 0x00050000, 0x7FFF0000


def main() -> None:
    code = getattr(errno, os.environ.get("REFUSE_WITH", "EPERM"))
    steps = [(LOAD_WORD, 0, 0, 0), (JUMP_IF_EQUAL, 0, 1, PERF_EVENT_OPEN), (RETURN, 0, 0, FAIL_WITH | code),
             (RETURN, 0, 0, ALLOW)]
    words = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(words))
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or libc.prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program):
        raise OSError(ctypes.get_errno(), "cannot install the filter")
    os.execv(sys.argv[1], sys.argv[1:])


if __name__ == "__main__":
    main()
