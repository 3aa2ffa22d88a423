import pytest

from cragline import Knowledge, Principal
from cragline.core.errors import UsageError
from cragline.tools import InvalidArguments, NotFound, lookup_tool, search_tool
from tests.tools.calling import call

HR = Principal(id="hana", roles=["hr"])
STEPS = [f"Step {n} is to tighten bolt number {n} by a quarter turn." for n in range(12)]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    files = {
        "returns.md": "# Returns\n\nUnworn boots can be sent back within 30 days for a refund.",
        "errors.md": "# Errors\n\nERR_4471 means that the card has expired.",
        "manual.md": "# Manual\n\n" + "\n\n".join(f"## Bolt {n}\n\n{step}" for n, step in enumerate(STEPS)),
        "salaries.md": "# Salaries\n\nA guide's salary is 41,000 a year.",
    }
    with Knowledge(folder / "store") as knowledge:
        for name, text in files.items():
            (folder / name).write_text(text)
            knowledge.ingest(folder / name, roles=["hr"] if name == "salaries.md" else None)
        yield knowledge


def found(result):
    return [passage.doc_id for passage in result.passages]


@pytest.mark.parametrize(
    ("mode", "query", "expected"),
    [
        ("hybrid", "How long do I have to return boots?", ["returns.md"]),
        ("dense", "getting my money for footwear", ["returns.md"]),
        ("keyword", "getting my money for footwear", []),
        ("keyword", "ERR_4471", ["errors.md"]),
    ],
)
def test_search_returns_passages_in_the_chosen_mode(library, mode, query, expected):
    assert found(call(search_tool(library, mode=mode, k=1), query=query)) == expected


def test_search_finds_only_what_the_asker_may_read(library):
    search = search_tool(library)
    assert "41,000" in call(search, HR, query="guide salary").text
    for asker in (Principal(), HR.replace(tenant="other")):
        assert "41,000" not in call(search, asker, query="guide salary").model_dump_json()


def test_a_search_shows_the_id_by_which_a_document_is_looked_up(library):
    assert "(returns.md)" in call(search_tool(library, k=1), query="boots").text
    [passage] = call(lookup_tool(library), doc_id="returns.md").passages
    assert (passage.kind, "within 30 days" in passage.text) == ("document", True)


def test_a_withheld_document_looks_like_one_that_does_not_exist(library):
    assert found(call(lookup_tool(library), HR, doc_id="salaries.md")) == ["salaries.md"]
    for doc_id in ("salaries.md", "bonuses.md"):
        with pytest.raises(NotFound, match=f"^There is no document {doc_id}.$"):
            call(lookup_tool(library), doc_id=doc_id)


def test_the_parts_of_a_long_document_hold_all_of_it(library):
    lookup = lookup_tool(library, max_output=900)
    last = int(call(lookup, doc_id="manual.md").text.removesuffix(".]").split()[-1])
    parts = [call(lookup, doc_id="manual.md", part=n + 1) for n in range(last)]
    assert last > 1
    assert all(len(part.text) <= 900 and not part.truncated for part in parts)
    assert [passage for part in parts for passage in part.passages] == library.passages("manual.md")
    with pytest.raises(InvalidArguments, match=f"is {last}"):
        call(lookup, doc_id="manual.md", part=last + 1)


@pytest.mark.parametrize("options", [{"mode": "fuzzy"}, {"k": 0}])
def test_a_mistake_in_the_options_is_found_at_once(library, options):
    with pytest.raises(UsageError, match="cannot be"):
        search_tool(library, **options)
