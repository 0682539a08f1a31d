"""The manual's links lead somewhere."""

import re
from pathlib import Path

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("tests/**/README.md"))]


def prose_of(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page: Path) -> list[tuple[Path, str]]:
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [f"{page.relative_to(ROOT)}: {target.name}#{anchor}" for page in PAGES for target, anchor in links_of(page)
              if not target.exists() or (anchor and anchor not in anchors_of(target))]
    assert not broken, "\n".join(broken)


def test_every_page_is_linked_from_another():
    linked = {target for page in PAGES for target, _ in links_of(page) if target != page}
    assert [page for page in PAGES[1:] if page not in linked] == []
