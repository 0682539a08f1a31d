"""Holds a diagnosis against the truth."""

import json
import re
from pathlib import PurePath
from typing import Optional

# Kinds that name no line with the daemon's defaults, and the one that names it only where it was seen.
WITHOUT_LINE = ("throttled", "managed-leak", "exit")
LINE_IF_SEEN = "stuck-requests"


def is_at(place: dict, cause: dict) -> bool:
    return (re.search(rf"(^|\.){re.escape(cause['method'])}($|\()", place.get("method") or "") is not None
            and PurePath(place.get("file") or "").name == cause["file"] and place.get("line") == cause["line"])


def names(value: object, cause: dict) -> bool:
    """Whether any part of a finding has the line, as fields or in a text."""
    if isinstance(value, dict):
        return is_at(value, cause) or names(list(value.values()), cause)
    if isinstance(value, list):
        return any(names(item, cause) for item in value)
    return re.search(rf"\b{re.escape(cause['file'])}:{cause['line']}\b", str(value)) is not None


def fault(truth: dict, findings: list[dict]) -> Optional[str]:
    """What is wrong with the findings, if anything."""
    if truth["kind"] is None:
        return "false alarm" if findings else None
    if not findings:
        return "missed"
    first = findings[0]
    (incident,) = [phase for phase in truth["phases"] if phase["name"] == "incident"]
    if first["kind"] != truth["kind"]:
        return "wrong kind"
    if first["until_ms"] < incident["since_ms"] or first["since_ms"] > incident["until_ms"]:
        return "wrong time"
    if truth["kind"] in WITHOUT_LINE or (truth["kind"] == LINE_IF_SEEN and not first.get("method")):
        return None
    if not any(is_at(first, cause) for cause in truth["causes"]):
        return "wrong line"
    if truth["kind"] == "deadlock" and not all(names(first, cause) for cause in truth["causes"]):
        return "lacks a line"
    return None


def with_inlining(truth: dict) -> dict:
    """The truth where the JIT has inlined each cause with a marked call, so that the runtime knows only that line."""
    return {**truth, "causes": [next(iter(cause["calls"]), cause) for cause in truth["causes"]]}


def unmentioned(truth: dict, finding: dict) -> list[str]:
    """The routes, hosts and types that the finding leaves out. They do not count against it."""
    text = json.dumps([finding.get("summary"), finding.get("evidence")])
    return [words for words in truth["mentions"] if words not in text]


def describe(kind: Optional[str], place: dict) -> str:
    if not place.get("method"):
        return kind or "nothing"
    method = ".".join(place["method"].split(".")[-2:])
    return f"{kind} {method} ({PurePath(place.get('file') or '?').name}:{place.get('line', '?')})"
