"""Finds the lines of a scenario that end in a comment."""

import re

from .paths import ROOT


def marked_line(file_name: str, comment: str) -> re.Pattern:
    """Fits a frame on the one line of tests/apps/FILE_NAME that ends in `// COMMENT`."""
    lines = (ROOT / "tests" / "apps" / file_name).read_text().split("\n")
    (number,) = [number for number, line in enumerate(lines, 1) if line.endswith(f"// {comment}")]
    return re.compile(re.escape(f" ({file_name}:{number})") + "$")
