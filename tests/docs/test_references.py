"""What the prose points at exists: pages, headings, files, commands, flags and names."""

import re
from functools import cache
from itertools import pairwise
from pkgutil import resolve_name

import pytest

from cragline import Agent
from cragline.evals.report import FORMAT as EVAL_FORMAT
from cragline.knowledge.index.contract import FORMAT as INDEX_FORMAT
from cragline.models.encoders.cache import FORMAT as MODEL_FORMAT
from cragline.runtime.entries import FORMAT as TRACE_FORMAT
from cragline.storage.migrations import REVISIONS
from tests.docs.not_run import cragline_takes
from tests.docs.pages import DOCS, PAGES, ROOT, blocks, name_of, tokens

#: A file, and an attribute of a span.
NOT_PYTHON = ("cragline.toml", "cragline.run_id")
each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


def inline(page, *kinds):
    return [child for token in tokens(page) for child in token.children or () if child.type in kinds]


def targets(page):
    named = (link.attrs.get("href") or link.attrs["src"] for link in inline(page, "link_open", "image"))
    return [target for target in named if "://" not in target]


@cache
def anchors(page):
    headings = (text.content for opening, text in pairwise(tokens(page)) if opening.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(target, page):
    name, _, anchor = target.partition("#")
    file = page.parent / name if name else page
    return file.exists() and (not anchor or anchor in anchors(file))


@each_page
def test_links_lead_somewhere(page):
    assert [target for target in targets(page) if not leads_somewhere(target, page)] == []


@each_page
def test_the_commands_and_names_in_prose_exist(page):
    for code in (span.content for span in inline(page, "code_inline")):
        if code.startswith("cragline "):
            cragline_takes(re.sub(r"[][]", "", code).split()[1:])
        elif re.match(r"cragline/\S+(/|\.py)$", code):
            assert (ROOT / code).exists()
        elif (name := re.match(r"cragline(\.\w+)+", code)) and name[0] not in NOT_PYTHON:
            assert resolve_name(name[0])


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in DOCS} - set(targets(PAGES[0])) == set()


def test_the_manual_links_to_every_example():
    linked = {(page.parent / target).resolve() for page in PAGES for target in targets(page)}

    assert set((ROOT / "examples").glob("*.py")) - linked == set()


def test_the_pages_that_source_files_name_exist():
    patterns = (
        "Makefile",
        "deploy/*",
        "cragline/**/*.py",
        "benchmarks/*.py",
        "benchmarks/speed/*.py",
        "examples/**/*.py",
    )
    text = "".join(file.read_text(encoding="utf-8") for pattern in patterns for file in ROOT.glob(pattern))

    named = set(re.findall(r"\bdocs/[a-z-]+\.md(?:#[\w-]+)?", text))

    assert named and [target for target in named if not leads_somewhere(target, ROOT / "README.md")] == []


@pytest.mark.parametrize(
    ("row", "version"),
    [
        ("The store", int(REVISIONS[-1])),
        ("A trace", TRACE_FORMAT),
        ("report.json", EVAL_FORMAT),
        ("The search index", INDEX_FORMAT),
        ("Built local models", MODEL_FORMAT),
    ],
)
def test_the_page_on_formats_gives_todays_versions(row, version):
    text = (ROOT / "docs" / "formats.md").read_text(encoding="utf-8")

    assert re.search(rf"^\|[^|]*{row}[^|]*\| (\d+) \|", text, re.MULTILINE)[1] == str(version)


def test_the_picture_of_the_graph_is_the_one_that_it_draws(tmp_path):
    [picture] = (block.text for block in blocks(ROOT / "docs" / "architecture.md") if block.language == "mermaid")

    assert picture.split() == Agent(store=tmp_path).graph.get_graph().draw_mermaid().split()
