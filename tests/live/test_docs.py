"""The manual's links lead somewhere, and its commands are ones that dotprof takes. test_docs_examples.py runs them."""

import re
import subprocess
from pathlib import Path

from harness import BUILD, HARNESS, ROOT
from harness.manual import USERS_PAGES, code_spans_of, dotprof_arguments, examples, prose_of

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("tests/**/README.md"))]
FLAGS_OF_OTHER_TOOLS = {"--add-source", "--configfile", "--disable-build-servers", "--profile", "--unit"}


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


def test_the_parser_accepts_every_command_line(lab):
    parser = lab.folder / "parse_only"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-I", ROOT, "-o", parser, HARNESS / "parse_only.c", BUILD / "libdotprof.a",
                    "-ljansson", "-lxxhash", "-lm"], check=True)

    def refusal(arguments: list[str]) -> str:
        words = [word.replace("/etc/dotprof/", f"{ROOT}/systemd/") for word in arguments]
        result = subprocess.run([parser, *words], env=lab.environment(lab.folder), capture_output=True, text=True)
        return result.stderr or f"status {result.returncode}" if result.returncode != 0 else ""

    assert "is not a duration" in refusal(["daemon", "--window", "soon"])
    calls = [(example.page, line, arguments) for example in examples() for line in example.lines
             if (arguments := dotprof_arguments(line))]
    assert len(calls) > 100
    assert [f"{page}: {line}: {why}" for page, line, arguments in calls if (why := refusal(arguments))] == []


def test_every_flag_in_a_sentence_exists():
    known = set(re.findall(r"--[a-z-]+", (BUILD / "dotprof.bash").read_text())) | FLAGS_OF_OTHER_TOOLS
    named = [(page.name, flag) for page in USERS_PAGES for span in code_spans_of(page)
             for flag in re.findall(r"(?<![\w-])--[a-z][a-z-]*", span)]
    assert len(named) > 100
    assert [(page, flag) for page, flag in named if not {flag, flag.replace("--no-", "--")} & known] == []


def test_every_make_target_exists():
    rules = "".join(path.read_text() for path in [ROOT / "Makefile", *ROOT.glob("mk/*.mk")])
    targets = {name for names in re.findall(r"^([\w -]+):", rules, re.MULTILINE) for name in names.split()}
    named = {name for example in examples() for line in example.lines
             for name in re.findall(r"\bmake ([a-z][\w-]*)", line)}
    assert "run" in named and named - targets == set()
