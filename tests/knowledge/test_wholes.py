"""Whole lists, code blocks, tables and documents for the writer, and SQL over a table that is too large."""

import json
import shutil
from datetime import date, timedelta
from decimal import Decimal
from itertools import combinations

import pytest

import cragline
from cragline import Principal
from cragline.core.answer import Citation
from cragline.core.documents import Region
from cragline.core.errors import InvalidArguments, NotFound, ToolError
from cragline.extending import node
from cragline.runtime import reading
from cragline.text.excerpts import excerpts
from cragline.tools.sql import documents
from cragline.traces.viewer import story

ANYONE, CLERK = Principal(), Principal(id="kim", roles=("finance",))
ROOMY = 20_000

SCRIPT = "```sh\n" + "\n".join(f"mover copy shelf-{n} --to archive-{n} --check" for n in range(40)) + "\n```"
STEPS = "\n".join(f"{n}. Turn valve {n} a quarter turn and write down the pressure on gauge {n}." for n in range(1, 41))
FILLER = " ".join(f"Crate {n} stays in the yard until the inspector has seen it." for n in range(60))
GUIDE = f"""# Guide

## Moving

Run this script:

{SCRIPT}

## Draining

Follow these steps:

{STEPS}

## Installing

{FILLER}

The installer differs by system:

Linux:

```sh
sh install.sh
```

Windows:

```sh
run install.ps1
```

Afterwards, open a new terminal.
It will find the program.

```sh
mover --version
```

## Leaving

Lock the gate.
"""
INVOICES = [
    (
        f"R{n}",
        ("Oak Ltd", "Elm Ltd", "Fir Ltd")[n % 3],
        Decimal(n * 7919 % 300_000) / 100,
        date(2025, 1, 1) + timedelta(n),
    )
    for n in range(300)
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wholes")
    rows = "".join(f'{number},{who},"${amount:,}",{due:%d/%m/%Y}\n' for number, who, amount, due in INVOICES)
    files = {
        "guide.md": GUIDE,
        "Q3 Plan.md": "# Autumn\n\nThe app ships in May.\n\n## Hiring\n\nTwo engineers join.\n",
        "plan.md": "The old plan is withdrawn.\n",
        "north/notes.md": "The north depot opens at six.\n",
        "south/notes.md": "The south depot opens at nine.\n",
        "invoices.csv": f"Invoice,Customer,Amount,Due date\n{rows}",
    }
    for name, text in files.items():
        (folder / "docs" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "docs" / name).write_text(text)
    with cragline.Knowledge(folder / "store") as knowledge:
        knowledge.ingest(folder / "docs")
        knowledge.set_access("docs/invoices.csv", roles="finance")
    return folder / "store"


@pytest.fixture
def library(store, tmp_path):
    with cragline.Knowledge(shutil.copytree(store, tmp_path / "store")) as knowledge:
        yield knowledge


class Reader:
    """Makes calls from a node of an agent, so that each is budgeted, recorded and replayed."""

    def __init__(self, make_agent, knowledge):
        self.make_agent, self.knowledge = make_agent, knowledge

    def __call__(self, call):
        async def read(turn, step):
            try:
                results.append(await step.call(call))
            except ToolError as error:
                results.append(error)
            return turn.refuse("read")

        results = []
        agent = self.make_agent(knowledge=self.knowledge, extensions=[node(before="route")(read)])
        self.answer = agent.ask("Read it.")
        self.trace = agent.trace(self.answer.run_id)
        if isinstance(results[0], ToolError):
            raise results[0]
        return results[0]

    def wholes(self, passages=(), question="", principal=CLERK, where=None, max_bytes=ROOMY):
        found = self(reading.wholes(passages, question=question, principal=principal, where=where, max_bytes=max_bytes))
        assert sorted(sum(found.covers.values(), ())) == sorted(passage.id for passage in passages)
        assert size(found.hits) <= max(max_bytes, size(passages))
        return found

    def query(self, passage, query, principal=CLERK, where=None, max_bytes=ROOMY):
        return self(reading.table_query(passage, query, principal=principal, where=where, max_bytes=max_bytes))

    def chunk(self, doc_id, words):
        return next(one for one in self.knowledge.passages(doc_id, principal=CLERK) if words in one.text)

    def cut(self, doc_id, words):
        """A passage of just these words, as if a chunk began and ended there."""
        start = self.knowledge.document(doc_id, principal=CLERK).text.index(words)
        return self.chunk(doc_id, words[:12]).replace(start=start, end=start + len(words), text=words)


@pytest.fixture
def reader(library, make_agent):
    return Reader(make_agent, library)


def size(passages):
    return sum(len(passage.text.encode()) for passage in passages)


def texts(found):
    return [hit.text for hit in found.hits]


@pytest.mark.parametrize(
    ("words", "whole"),
    [("shelf-20 ", f"Run this script:\n\n{SCRIPT}"), ("valve 20 ", f"Follow these steps:\n\n{STEPS}")],
    ids=["code", "list"],
)
def test_a_passage_that_cuts_a_block_grows_to_all_of_it_with_its_lead_in(reader, words, whole):
    given = reader.chunk("docs/guide.md", words).replace(score=0.7, scores={"rerank": 3.0})
    found = reader.wholes([given])
    [hit] = found.hits
    assert hit.text == whole == GUIDE[hit.start : hit.end]
    assert (hit.id, hit.score, hit.scores, hit.headings) == (given.id, 0.7, {"rerank": 3.0}, given.headings)
    assert hit.location == f"lines {GUIDE[: hit.start].count(chr(10)) + 1}-{GUIDE[: hit.end].count(chr(10)) + 1}"
    assert not found.parts
    assert reader.answer.usage.bytes == size([hit]) - size([given])


def test_a_lead_in_gains_the_command_for_each_system_and_no_more(reader):
    [hit] = reader.wholes([reader.cut("docs/guide.md", "The installer differs by system:")]).hits
    assert hit.text.endswith("run install.ps1\n```")


def test_a_passage_with_nothing_to_complete_is_unchanged_and_not_recorded_again(reader):
    given = reader.chunk("docs/guide.md", "Crate 25 ")
    assert reader.wholes([given]).hits == (given,)
    assert "Crate 25" not in json.dumps([call.model_dump(mode="json") for call in reader.trace.calls])


def test_better_passages_grow_first_and_the_others_say_what_part_they_are(reader):
    given = [reader.chunk("docs/guide.md", words) for words in ("valve 20 ", "shelf-20 ")]
    found = reader.wholes(given, max_bytes=len(STEPS) + size(given[1:]))
    assert texts(found) == [STEPS, given[1].text]
    assert list(found.parts) == [given[1].id]
    assert found.parts[given[1].id].endswith("of a code block of 42 lines")


@pytest.mark.parametrize("max_bytes", [0, 4000, 9000, 50_000])
def test_hits_are_true_slices_that_hold_every_passage_and_no_text_twice(reader, library, max_bytes):
    given = [
        *library.search("valve gauge", k=3, widen="neighbours", rerank=False),
        *library.passages("docs/guide.md")[::-2],
        *library.passages("docs/invoices.csv", principal=CLERK)[3:6],
    ]
    given = list({passage.id: passage for passage in given}.values())
    found = reader.wholes(given, max_bytes=max_bytes)
    for hit in found.hits:
        assert hit.text == library.document(hit.doc_id, principal=CLERK).text[hit.start : hit.end]
        assert all(passage.text in hit.text for passage in given if passage.id in found.covers[hit.id])
    for one, other in combinations(found.hits, 2):
        assert one.doc_id != other.doc_id or one.end <= other.start or other.end <= one.start
    assert found.hits[0].id == given[0].id


def test_a_table_that_fits_is_given_whole(reader):
    found = reader.wholes([reader.chunk("docs/invoices.csv", "R150 ")])
    [hit] = found.hits
    assert [excerpt.shown.split(";")[0] for excerpt in excerpts(hit)] == [f"Invoice: {row[0]}" for row in INVOICES]
    assert (hit.location, found.shares, found.tables) == ("rows 2-301", {"docs/invoices.csv": 1.0}, {})


def test_a_table_that_does_not_fit_says_so_and_how_to_query_it(reader):
    given = reader.chunk("docs/invoices.csv", "R0 ")
    found = reader.wholes([given], max_bytes=3000)
    assert found.hits == (given,)
    assert found.parts == {given.id: f"rows 1-{len(given.text.splitlines())} of 300"}
    assert found.tables == {given.id: "invoices(invoice text, customer text, amount real, due_date text)"}


def test_a_list_and_a_table_that_run_over_pages_come_as_a_hit_for_each_page(reader, library):
    pages = ["Bring:\n• a rope\n• a lamp\n", "• a map\n\nThen leave.\n", "| Ash | 4 |\n", "| Yew | 5 |\n"]
    regions, start = [], 0
    for page, text in enumerate(pages, 1):
        table = {"layout": "table", "table_head": "| Tree | Count |"} if page > 2 else {}
        regions.append(Region(start=start, end=(start := start + len(text)), page=page, **table))
    library.upsert(cragline.Document(id="trip", text="".join(pages), regions=tuple(regions)))
    given = [reader.chunk("trip", "Yew"), reader.chunk("trip", "rope")]
    found = reader.wholes(given)
    assert [(hit.page, hit.text) for hit in found.hits] == [
        (3, "| Ash | 4 |"),
        (4, "| Yew | 5 |"),
        (1, pages[0].strip()),
        (2, "• a map"),
    ]
    assert len({hit.id for hit in found.hits}) == 4
    assert not found.parts
    assert reader.query(given[0], "SELECT sum(count) AS trees FROM trip").text.endswith("trees: 9")


def test_what_is_not_the_asker_s_current_document_text_comes_back_unchanged(reader):
    step = reader.chunk("docs/guide.md", "valve 20 ")
    row = reader.chunk("docs/invoices.csv", "R150 ")
    for given in (step.replace(kind="web"), step.replace(text="[redacted]"), step.replace(version=9), row):
        assert reader.wholes([given], principal=ANYONE).hits == (given,)
    assert reader.wholes([step], where={"doc_id": "docs/plan.md"}).hits == (step,)


def test_passages_are_unchanged_without_a_catalogue(reader, make_agent):
    given = reader.chunk("docs/guide.md", "valve 20 ")
    assert Reader(make_agent, None).wholes([given], question="Summarise guide.md").hits == (given,)


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("Summarise q3 plan.MD.", ["docs/Q3 Plan.md"]),
        ("What is 'plan.md' about?", ["docs/plan.md"]),
        ("总结plan.md的内容", ["docs/plan.md"]),
        ("Compare plan.md and south/notes.md", ["docs/plan.md", "docs/south/notes.md"]),
        ("Summarise notes.md", ["docs/north/notes.md", "docs/south/notes.md"]),
        ("Summarise floorplan.md, old-plan.md and plan.md.bak", []),
    ],
)
def test_a_named_file_comes_first_and_whole(reader, question, named):
    other = reader.chunk("docs/guide.md", "Lock the gate")
    found = reader.wholes([other], question)
    assert list(found.named) == named
    assert list(dict.fromkeys(hit.doc_id for hit in found.hits)) == [*named, other.doc_id]
    assert [found.shares[doc_id] for doc_id in named] == [1.0] * len(named)


def test_a_name_follows_rights_filters_and_changes(reader, library):
    assert reader.wholes(question="Summarise invoices.csv", principal=ANYONE) == reading.Wholes()
    assert reader.wholes(question="Summarise plan.md", where={"team": "x"}) == reading.Wholes()
    library.delete("docs/plan.md")
    library.upsert(cragline.Document(id="7", text="The new plan.", uri="https://example.com/New%20plan.md"))
    assert reader.wholes(question="Summarise plan.md") == reading.Wholes()
    assert texts(reader.wholes(question="Summarise new plan.md")) == ["The new plan."]


def test_a_document_comes_in_order_and_whole_if_it_fits(reader):
    found = reader(reading.document("docs/guide.md", principal=ANYONE, where=None, max_bytes=ROOMY))
    assert "\n\n".join(texts(found)) == GUIDE.strip()
    assert found.shares == {"docs/guide.md": 1.0}
    assert not reader(reading.document("docs/invoices.csv", principal=ANYONE, where=None, max_bytes=ROOMY)).hits


def test_a_document_that_does_not_fit_gives_the_opening_of_each_section(reader):
    found = reader(reading.document("docs/guide.md", principal=ANYONE, where=None, max_bytes=3000))
    assert [hit.headings[-1] for hit in found.hits] == ["Moving", "Draining", "Installing", "Leaving"]
    assert 2500 < size(found.hits) <= 3000
    assert all(hit.text.count("```") % 2 == 0 for hit in found.hits)
    assert found.shares["docs/guide.md"] == pytest.approx(size(found.hits) / len(GUIDE), abs=0.01)


def test_a_query_sums_money_and_compares_dates_over_the_whole_table(reader):
    row = reader.chunk("docs/invoices.csv", "R150 ")
    query = "SELECT sum(amount) AS total FROM invoices WHERE customer = 'Oak Ltd' AND due_date >= '2025-03-01'"
    total = sum(amount for _, who, amount, due in INVOICES if who == "Oak Ltd" and due >= date(2025, 3, 1))
    result = reader.query(row, query)
    assert result.text.split("\n\n") == [
        f"Query: {query}",
        "The table invoices has 300 rows.",
        "The result has 1 row.",
        f"total: {float(total)}",
    ]
    assert (result.kind, result.doc_id, result.title, result.uri) == ("tool", row.doc_id, row.title, row.uri)
    assert reader.trace.calls[0].sources == (row.doc_id,)


def test_a_result_says_when_rows_are_left_out(reader):
    row = reader.chunk("docs/invoices.csv", "R150 ")
    assert "more than 200 rows. Only the first 200 are" in reader.query(row, "SELECT invoice FROM invoices").text
    cut = reader.query(row, "SELECT * FROM invoices LIMIT 50", max_bytes=1000).text
    assert f"has 50 rows. Only the first {cut.count('invoice: ')} are" in cut
    assert len(cut) <= 1000


@pytest.mark.parametrize(
    "query", ["DELETE FROM invoices", "SELECT price FROM invoices", "SELECT * FROM sqlite_master", "the total", ""]
)
def test_a_wrong_query_is_told_what_it_may_read(reader, query):
    with pytest.raises(InvalidArguments, match=r"invoices\(invoice text, customer text"):
        reader.query(reader.chunk("docs/invoices.csv", "R150 "), query)


def test_only_a_table_that_the_asker_may_still_read_can_be_queried(reader, library):
    row, query = reader.chunk("docs/invoices.csv", "R150 "), "SELECT count(*) FROM invoices"
    with pytest.raises(InvalidArguments, match="not a table"):
        reader.query(reader.chunk("docs/guide.md", "Lock the gate"), query)
    for closed in ({"principal": ANYONE}, {"where": {"team": "x"}}):
        with pytest.raises(NotFound):
            reader.query(row, query, **closed)
    library.delete(row.doc_id)
    with pytest.raises(NotFound):
        reader.query(row, query)


ORDERS = """# Costs

## Orders

| Group | Cost | Rebate | Fee | Due |
| --- | --- | --- | --- | --- |
| Ash | **1.200,50** | 5% | $5 | 30.01.2025 |
| ash | 0,25 | 12% | €7 | open |
| Yew | to be agreed | 1% | $1 | 02.03.2025 |
| **Total** | 1.200,75 | | | |

## Sites

| Name | Town |
| --- | --- |
| Yew | Graz |
"""


def test_a_table_as_people_write_it_gives_right_figures_or_says_why_not(reader, library, monkeypatch):
    library.upsert(cragline.Document(id="costs.md", text=ORDERS))
    row = reader.cut("costs.md", "| Yew | to be agreed | 1% | $1 | 02.03.2025 |")
    assert reader.wholes([row], max_bytes=0).tables[row.id] == (
        "orders(group text, cost_as_written text, cost_as_number real, rebate_fraction real, fee text, "
        "due_as_written text, due_as_date text)"
    )
    result = reader.query(row, "SELECT sum(cost_as_number) AS cost FROM orders WHERE \"group\" = 'ASH'").text
    assert "has 3 rows, not counting 1 row of totals. Its column cost_as_number has no value in 1 row." in result
    assert result.endswith("cost: 1200.75")
    joined = "SELECT town FROM orders JOIN sites ON name = \"group\" WHERE due_as_date > '2025-02-01'"
    assert reader.query(row, joined).text.endswith("town: Graz")
    with pytest.raises(InvalidArguments, match="fee holds text or mixed units"):
        reader.query(row, "SELECT sum(fee) FROM orders")
    with monkeypatch.context() as limits:
        limits.setattr(documents, "MAX_CELLS", 10)
        assert not reader.wholes([row], max_bytes=0).tables
        with pytest.raises(InvalidArguments, match="over 10 cells"):
            reader.query(row, "SELECT count(*) FROM orders")


def test_a_query_that_never_ends_is_stopped(reader, monkeypatch):
    monkeypatch.setattr(documents, "MAX_SECONDS", 0.05)
    endless = "WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n, invoices"
    with pytest.raises(InvalidArguments, match="was stopped"):
        reader.query(reader.chunk("docs/invoices.csv", "R150 "), endless)


def test_a_trace_tells_of_grown_passages_and_query_results(reader):
    row = reader.chunk("docs/invoices.csv", "R150 ")
    grown = reader.wholes([row])
    assert story.passages(reader.trace) == list(grown.hits)
    assert story.passages(reader.trace, grown=False) == []
    result = reader.query(row, "SELECT count(*) FROM invoices")
    assert story.passages(reader.trace) == [result]


def test_an_answer_that_cites_a_query_falls_when_the_asker_loses_the_document(reader, library, make_agent):
    result = reader.query(reader.chunk("docs/invoices.csv", "R150 "), "SELECT count(*) FROM invoices")
    citation = Citation(n=1, quote=result.text, support=1, **result.model_dump(include=set(Citation.model_fields)))
    answer, world = reader.answer.replace(citations=(citation,)), make_agent(knowledge=library)._world
    assert answer.documents == {"docs/invoices.csv"}
    assert world.still_stands(CLERK, answer)
    library.set_access("docs/invoices.csv", roles="board")
    assert not world.still_stands(CLERK, answer)
