import threading
from collections import deque, namedtuple
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from types import SimpleNamespace

import pytest
from pydantic import BaseModel, Field, SecretStr

from cragline.core.documents import Passage
from cragline.core.tools import ToolResult
from cragline.tools import tool
from tests.tools.calling import call


def result_of(value, **options):
    result = call(tool(lambda: value, name="give", **{"effect": "read"} | options))
    assert ToolResult.model_validate_json(result.model_dump_json()) == result
    return result


def passage(text, n=1):
    return Passage(id=f"p{n}", doc_id=f"d{n}.md", title="Returns", text=text, start=10, end=10 + len(text))


class Account(BaseModel):
    name: str
    token: SecretStr


@dataclass
class Parcel:
    due: date
    pin: str = field(repr=False)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("Two\nlines.", "Two\nlines."),
        (0, "0"),
        (False, "no"),
        (0.1 + 0.2, "0.3"),
        (Decimal("1.2E+3"), "1200"),
        ([Decimal("9.50"), Decimal("15.2500000000"), Decimal("1.0050")], "9.50\n15.25\n1.005"),
        (None, "No results."),
        ([], "No results."),
        ({"id": "A17", "paid": True, "note": None, "tags": ["a", "b"]}, "id: A17\npaid: yes\nnote: none\ntags: a, b"),
        ({"to": {"town": "Ely"}, "items": [{"sku": "x", "n": 2}]}, "to town: Ely\nitems: sku: x; n: 2"),
        ([{"id": 1, "note": "ok\nid: 2"}, {"id": 3, "to": {"a": 1}}], "id: 1; note: ok id: 2\nid: 3; to: (a: 1)"),
        ([namedtuple("Row", "a b")(1, 2)], "a: 1; b: 2"),
        (Account(name="ann", token="hunter22"), "name: ann\ntoken: **********"),
        (Parcel(date(2027, 1, 2), "1234"), "due: 2027-01-02"),
        ({"scan": b"\xff\xfe"}, "scan: (2 bytes)"),
        ("a\0b\ud800", "a b?"),
    ],
)
def test_a_value_reads_as_lines(value, text):
    assert result_of(value) == ToolResult(text=text)


def test_a_write_that_returns_nothing_is_done():
    assert result_of(None, effect="write").text == "Done."


def test_a_value_that_holds_itself_is_still_a_result():
    loop = {"id": 1}
    loop["next"] = loop
    assert result_of(loop).text.startswith("id: 1\nnext id: 1")


def test_long_output_is_cut_between_rows_and_says_so():
    result = result_of([{"amount": 123456}] * 100_000, max_output=100)
    assert result == ToolResult(text="amount: 123456\n" * 5 + "[The rest was cut.]", truncated=True)


def test_passages_are_handed_on_whole_while_they_fit():
    found = [passage("Within 30 days, with the receipt.", n) for n in range(9)]
    result = result_of(found, max_output=150)
    assert (result.passages, result.truncated) == (tuple(found[:2]), True)
    assert result.text.startswith("Returns (d0.md)\nWithin 30 days, with the receipt.\n\nReturns (d1.md)\n")


def test_a_passage_too_long_by_itself_is_cut_and_keeps_true_offsets():
    result = result_of(passage("word " * 100), max_output=100)
    [kept] = result.passages
    assert result.truncated
    assert kept.text in result.text
    assert kept.end - kept.start == len(kept.text) < len(result.text) <= 100


@dataclass
class Customer:
    name: str
    orders: list


@dataclass
class Order:
    id: str
    customer: Customer


class Node(BaseModel):
    name: str
    links: list["Node"] = []
    pin: str = Field("1234", exclude=True)


def test_a_row_that_leads_back_to_itself_is_named_and_not_followed():
    ada = Customer("Ada", [])
    ada.orders = [Order(f"A{n}", ada) for n in range(2)]
    assert result_of(ada).text.splitlines()[1:] == [
        f"orders: id: A{n}; customer: (name: Ada; orders: ...)" for n in range(2)
    ]


def shared(wrap):
    """Thirty objects that unfold to 10 ** 30."""
    value = wrap([])
    for _ in range(30):
        value = wrap([value] * 10)
    return value


def clique():
    nodes = [Node(name=f"n{n}") for n in range(40)]
    for node in nodes:
        node.links = nodes
    return nodes[0]


@dataclass(eq=False)
class Peer:
    name: str
    peers: object = ()


def peers(collect):
    """The `str` of any of them takes every path through the others."""
    everyone = [Peer(f"p{n}") for n in range(40)]
    for peer in everyone:
        peer.peers = collect(everyone)
    return everyone[0]


@pytest.mark.parametrize(
    "make",
    [
        lambda: shared(list),
        lambda: shared(deque),
        lambda: shared(lambda parts: {"parts": parts}),
        lambda: shared(lambda parts: SimpleNamespace(parts=parts)),
        lambda: shared(lambda parts: Node(name="n", links=parts)),
        clique,
        lambda: peers(set),
        lambda: peers(lambda everyone: {peer: peer for peer in everyone}),
        lambda: {"ids": range(10**15)},
        lambda: {"page": "word " * 1_000_000},
    ],
)
def test_a_value_that_unfolds_without_end_is_cut(make):
    result = result_of(make())
    assert result.truncated
    assert result.text.endswith("[The rest was cut.]")
    assert "1234" not in result.text.replace(", 1234,", "")


def test_a_value_that_cannot_be_read_does_not_undo_its_write():
    class Detached:
        def __str__(self):
            raise RuntimeError("the session is closed")

    class Stuck:
        def __str__(self):
            released.wait()
            return "late"

    released = threading.Event()
    odd = {"id": "A17", "row": Detached(), "huge": Decimal("1e999999999")}
    assert result_of(odd, effect="write").text == "id: A17\nrow: (Detached)\nhuge: 1E+999999999"
    assert result_of(Stuck(), effect="write", timeout=0.5).text == "Done."
    released.set()


@pytest.mark.parametrize("wrap", [lambda found: [found], lambda found: ToolResult(text="Found.", passages=[found])])
def test_a_passage_keeps_nothing_that_a_store_refuses_and_no_bulky_metadata(wrap):
    odd = "a\0b\ud800"
    about = {"id": odd, "doc_id": odd, "uri": odd, "headings": (odd,), "metadata": {odd: [odd], "html": "x" * 10**6}}

    [kept] = result_of(wrap(passage("Within 30 days.").replace(**about))).passages

    assert (kept.id, kept.doc_id, kept.uri, *kept.headings) == ("a b?",) * 4
    assert kept.metadata == {"a b?": ["a b?"]}


def test_a_key_or_an_exception_that_holds_a_cycle_is_named_and_not_followed():
    assert result_of({peers(list): 1, ("a", 2): KeyError(peers(list))}).text == "(p0, ...): 1\n('a', 2): (...)"


@pytest.mark.parametrize("make", [lambda: peers(list), lambda: "word " * 1_000_000], ids=["cycle", "page"])
def test_what_a_tool_raises_is_short_and_so_is_its_cause(make):
    def fail():
        raise ValueError(make()) from KeyError(make())

    with pytest.raises(ValueError, match="The rest was cut") as raised:
        call(tool(fail, effect="read"))

    assert max(len(str(raised.value)), len(str(raised.value.__cause__))) < 5000


def test_the_passages_of_a_result_that_a_tool_made_itself_are_cut():
    [kept] = result_of(ToolResult(text="A page.", passages=[passage("word " * 100_000)])).passages
    assert len(kept.text) == kept.end - kept.start == 3999
