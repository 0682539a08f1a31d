"""Includes point the way that docs/architecture.md says."""

import graphlib
import re

from harness import ROOT

TOP_FOLDERS = ["base", "intern", "nettrace", "ipc", "config", "daemon"]


def documented_uses():
    page = (ROOT / "docs/architecture.md").read_text()
    rows = re.findall(r"^\| `((?:daemon/)?([\w/]+))/` \|[^|]*\|([^|]*)\|$", page, re.M)
    folders = {name: path for path, name, _ in rows}
    return {path: {folders[name] for name in re.findall(r"[\w/]+", uses)} for path, _, uses in rows}


def includes():
    return {str(path.relative_to(ROOT)): re.findall(r'#include "([^"]+)"', path.read_text())
            for top in TOP_FOLDERS for path in (ROOT / top).rglob("*.[ch]") if path != ROOT / "daemon/main.c"}


def folder_of(path):
    return path.rpartition("/")[0]


def test_each_folder_includes_exactly_the_folders_listed_for_it():
    found = {"web": set()}
    for path, included in includes().items():
        found.setdefault(folder_of(path), set()).update(set(map(folder_of, included)) - {"base", folder_of(path)})
    assert found == documented_uses()


def test_no_folders_use_each_other_in_a_circle():
    assert "daemon/cli" in graphlib.TopologicalSorter(documented_uses()).static_order()


def test_no_modules_include_each_other_in_a_circle():
    """A module is a source file with its header."""
    modules = {}
    for path, included in includes().items():
        modules.setdefault(path[:-2], set()).update({name[:-2] for name in included} - {path[:-2]})
    assert "daemon/target/target" in graphlib.TopologicalSorter(modules).static_order()
