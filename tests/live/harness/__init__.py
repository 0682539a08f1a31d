"""Drives dotprof against real .NET processes. Shared by the live tests, the benchmarks and the soak."""

from .app import App
from .daemon import Daemon
from .folded import Folded
from .lab import Lab
from .paths import BUILD, DOTPROF, HARNESS, ROOT, SHARED_TRACES
from .process import Process
from .recording import Recording
from .runtimes import CURRENT, Runtime, find_runtimes, newest_runtime
from .waiting import wait_until

__all__ = ["App", "BUILD", "CURRENT", "DOTPROF", "Daemon", "Folded", "HARNESS", "Lab", "Process", "ROOT",
           "Recording", "Runtime", "SHARED_TRACES", "find_runtimes", "newest_runtime", "wait_until"]
