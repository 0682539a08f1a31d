"""Where things are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
HARNESS = Path(__file__).resolve().parent
BUILD = ROOT / "build"
DOTPROF = ROOT / os.environ.get("DOTPROF", "build/dotprof")
SHARED_TRACES = ROOT.parent / "shared" / "traces"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dotprof"
DOTNET_TOOLS = CACHE / "dotnet-diagnostics/libexec/dotnet-diagnostics"  # dotnet-trace.dll and dotnet-gcdump.dll
