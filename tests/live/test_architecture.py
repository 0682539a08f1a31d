"""Includes point the way that docs/architecture.md says."""

import re

from harness import ROOT


def documented_uses():
    page = (ROOT / "docs/architecture.md").read_text()
    rows = re.findall(r"^\| `((?:daemon/)?(\w+))/` \|[^|]*\|([^|]*)\|$", page, re.M)
    folders = {name: path for path, name, _ in rows}
    return {path: {folders[name] for name in re.findall(r"\w+", uses)} for path, _, uses in rows}


def test_includes_point_one_way():
    uses = documented_uses()
    assert "daemon/cli" in uses

    def reachable(folder):
        return {folder}.union(*map(reachable, uses[folder]))
    strays = [f"{path.relative_to(ROOT)} includes {included}"
              for folder in uses for path in (ROOT / folder).rglob("*.[ch]")
              for included in re.findall(r'#include "([^"]+)"', path.read_text())
              if not any(included.startswith(f"{allowed}/") for allowed in reachable(folder))]
    assert strays == []
