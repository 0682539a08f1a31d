"""The commands that the manual gives its users, as they stand in its pages."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from .paths import ROOT

FOR_DEVELOPERS = ("architecture.md", "performance.md")
USERS_PAGES = [ROOT / "README.md",
               *(page for page in sorted(ROOT.glob("docs/*.md")) if page.name not in FOR_DEVELOPERS)]

_FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_INLINE_COMMAND = re.compile(
    r"(sudo )?(dotprof \S+ |dotprof (diagnose|ps|status)$|(go tool|sqlite3|kubectl) .* |make )")
_SYNOPSIS = "[OPTIONS]"
_PLACEHOLDERS = {"TARGET": "shop", "RULE": "'shop*'", "TYPES": "cpu,alloc", "COMMAND": "dotnet app.dll"}


@dataclass(frozen=True)
class Example:
    """A block of shell lines, which may build on each other, or one command in a sentence."""
    page: str
    lines: tuple[str, ...]


def prose_of(page: Path) -> str:
    return _FENCED.sub("", page.read_text())


def code_spans_of(page: Path) -> list[str]:
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose_of(page))]


def examples() -> list[Example]:
    return [Example(page.name, lines) for page in USERS_PAGES for lines in [*_blocks_of(page), *_inline_of(page)]]


def _blocks_of(page: Path) -> list[tuple[str, ...]]:
    blocks = []
    for language, text in _FENCED.findall(page.read_text()):
        lines = text.replace("\\\n", "").splitlines() if language == "sh" else re.findall(r"^\$ (.*)", text, re.M)
        blocks.append(tuple(filter(None, (re.sub(r"(^|\s+)# .*", "", line) for line in lines))))
    return list(filter(None, blocks))


def _inline_of(page: Path) -> list[tuple[str, ...]]:
    spans = [span for span in code_spans_of(page) if _INLINE_COMMAND.match(span) and _SYNOPSIS not in span]
    return [(re.sub(r"\b[A-Z]+\b", lambda word: _PLACEHOLDERS.get(word[0], word[0]), span),) for span in spans]


def dotprof_arguments(line: str) -> Optional[list[str]]:
    """What the line gives to dotprof, also where it does so through sudo or kubectl."""
    found = re.search(r"(?:^|^sudo | -- (?:/tmp/)?)dotprof (.*?)(?: \| | &|$)", line)
    return shlex.split(found[1]) if found else None
