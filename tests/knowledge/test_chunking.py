import random
import re
from itertools import pairwise

import pytest

from cragline.core.documents import Document, Passage
from cragline.core.errors import UsageError
from cragline.knowledge.chunking import STRATEGIES, chunk, indexed_text
from cragline.knowledge.readers import read
from cragline.models.local import Models
from cragline.text.excerpts import excerpts


def count(text):
    return len(re.findall(r"[a-zA-Z0-9]{1,8}|\S", text))


def cut(text, window, title="", **options):
    return chunk(Document(id="d", title=title, text=text), count_tokens=count, window=window, **options)


def rows_shown(chunks):
    return [one.shown for part in chunks for one in excerpts(Passage(id="1", doc_id="d", **dict(part)))]


def test_a_section_that_fits_is_one_chunk_under_its_headings():
    chunks = cut("# Guide\n\n## Leave\n\nTake it.\n\n```\n# no heading\n```\n\nPay\n---\nMonthly.", 100)
    assert [(one.headings, one.text) for one in chunks] == [
        (("Guide", "Leave"), "# Guide\n\n## Leave\n\nTake it.\n\n```\n# no heading\n```"),
        (("Guide", "Pay"), "Pay\n---\nMonthly."),
    ]
    assert indexed_text("Guide", chunks[1]) == "Guide\nPay\nPay\n---\nMonthly."


def test_a_long_section_is_split_evenly_between_sentences():
    assert [one.text.count(".") for one in cut("One two three four. " * 12, 55)] == [6, 6]


def test_a_cut_prefers_the_end_of_a_paragraph():
    text = "One two three four. " * 5 + "\n\n" + "One two three four. " * 7
    assert [one.text.count(".") for one in cut(text, 55)] == [5, 7]


@pytest.mark.parametrize("strategy", ["structure", "recursive"])
@pytest.mark.parametrize(
    "block",
    [
        "```\n" + "step one\n\n" * 12 + "```",
        "\n\n".join(f"{n}. Turn it. Wait." for n in range(1, 6)),
        "\n".join(["• Turn it well"] * 8),
    ],
    ids=["code", "steps", "bullets"],
)
def test_a_code_block_or_list_that_fits_a_chunk_is_not_split_nor_parted_from_its_lead_in(block, strategy):
    text = "One two three four. " * 5 + f"\n\nDo this:\n\n{block}\n\n" + "One two three four. " * 5
    assert any(f"Do this:\n\n{block}" in one.text for one in cut(text, 55, strategy=strategy))


def test_a_document_with_no_text_has_no_chunks():
    assert cut(" \n", 50) == []


@pytest.mark.parametrize("strategy", ["structure", "recursive", "fixed", "code"])
def test_chunks_fit_keep_their_offsets_and_lose_no_text(strategy):
    rng = random.Random(2)
    parts = [
        "word ",
        "Another one. ",
        "\n",
        "\n\n",
        "\r\n",
        "\n# Head\n",
        "\n## Sub\n",
        "x" * 300,
        "中文" * 40,
        "\n- a, ",
    ]
    for _ in range(150):
        text, window = "".join(rng.choices(parts, k=rng.randrange(40))), rng.randrange(20, 90)
        chunks = cut(text, window, "A title", strategy=strategy)
        covered = {index for one in chunks for index in range(one.start, one.end)}
        assert all(one.text == text[one.start : one.end] == one.text.strip() != "" for one in chunks)
        assert all(letter.isspace() or index in covered for index, letter in enumerate(text))
        assert all(count(indexed_text("A title", one)) <= window for one in chunks if len("".join(one.headings)) < 9)
        assert strategy == "fixed" or all(a.end <= b.start for a, b in pairwise(chunks))


def test_chunks_fit_the_real_encoder():
    embedder = Models().embedder
    text = "Refunds of 1,234.56 EUR need ERR_4471 clearance. " * 80 + "退款需要十四天" * 90 + " " + "a1b2" * 500
    document = Document(id="d", title="A very long title " * 60, text=text)
    chunks = chunk(document, count_tokens=embedder.count_tokens, window=embedder.window)
    sizes = [embedder.count_tokens(indexed_text(document.title, one)) for one in chunks]
    assert 0.8 * embedder.window < max(sizes) <= embedder.window


def test_fixed_chunks_overlap():
    chunks = cut(" ".join(f"w{n}" for n in range(50)), 20, strategy="fixed")
    assert [(one.text.split()[0], one.text.split()[-1]) for one in chunks] == [
        ("w0", "w19"),
        ("w17", "w36"),
        ("w34", "w49"),
    ]


def test_semantic_chunks_end_where_the_topic_changes():
    cats = "Cats purr when they are content. A kitten sleeps most of the day. Cats groom their fur. "
    taxes = "Income tax is due in April. A late tax return is fined. Tax refunds take weeks. Keep your tax receipts. "
    chunks = cut(cats + taxes * 2, 60, strategy="semantic", embed=Models().embedder.embed_passages)
    assert chunks[0].text == cats.strip()


def test_code_is_cut_between_definitions_and_cited_by_line(tmp_path):
    path = tmp_path / "pay.py"
    path.write_text("\n\n".join(f"def step{n}(a):\n    b = a + {n}\n\n    return b\n" for n in range(3)))
    chunks = chunk(next(read(path)), count_tokens=count, window=22)
    assert [(one.text[:9], one.location) for one in chunks] == [
        ("def step0", "lines 1-4"),
        ("def step1", "lines 7-10"),
        ("def step2", "lines 13-16"),
    ]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_chunk_of_a_table_has_whole_rows_and_the_head(strategy):
    text = "Prices in euros\n\n| Item | Price |\n|---|---|\n" + "".join(f"| item{n} | {n} |\n" for n in range(30))
    chunks = cut(text, 60, strategy=strategy, embed=Models().embedder.embed_passages)[1:]
    assert len(chunks) > 5
    assert all(indexed_text("", one).startswith("Prices in euros\n| Item | Price |\n| item") for one in chunks)
    assert rows_shown(chunks) == [f"Item: item{n}; Price: {n}" for n in range(30)]


def test_a_row_wider_than_the_window_keeps_each_value_with_its_heading_and_its_row():
    values = [f"v{n}" if n % 7 else "" for n in range(1, 61)]
    text = "| Name | " + " | ".join(f"h{n}" for n in range(1, 61)) + " | Story |\n" + "|---" * 62 + "|\n"
    chunks = cut(text + "| Ada | " + " | ".join(values) + " | " + "It goes on. " * 40 + "|\n", 60)
    shown = rows_shown(chunks)
    assert all(count(indexed_text("", one)) <= 60 for one in chunks)
    assert all(row.endswith("(Name: Ada; h1: v1)") for row in shown)
    assert set(re.findall(r"h(\d+): v(\d+)", " ".join(shown))) == {(value[1:], value[1:]) for value in values if value}
    assert shown[-1].startswith("Story: It goes on.")


def test_an_unknown_strategy_is_refused_with_the_choices():
    with pytest.raises(UsageError, match="choose one of structure, recursive, fixed, semantic, code"):
        cut("Text.", 50, strategy="magic")
