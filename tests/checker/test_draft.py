import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cragline.checker import Splitter, cite, defuse, parse, sentences


def read(draft):
    return [(sentence.text, sentence.markers) for sentence in parse(draft, complete=True)]


@pytest.mark.parametrize(
    "draft",
    [
        "It is free [1][2].",
        "It is free [1, 2].",
        "It is free [1], [2].",
        "It is free [1-2].",
        "It is free. [1] [2]",
        "It is free.[1][2]",
        "It is free[1][2].",
        "It is free【1】【2†source】.",
        "It is [1] free [^2].",
        "It is free [Source 1][[2]].",
        "It is free [1](https://elsewhere.example/a)[2].",
    ],
)
def test_every_form_of_marker_is_taken_out(draft):
    assert read(draft) == [("It is free.", (1, 2))]


@pytest.mark.parametrize(
    "text",
    [
        "Read items[1] first.",
        "The second is items[1].",
        "Use grid[1][2] for that.",
        "Pass `[1, 2]` to it.",
        "Call `total [1]` on order_lines[2].",
        "Scores lie in [0, 1].",
        "See the report [2019].",
    ],
)
def test_subscripts_and_code_are_not_markers(text):
    assert read(text) == [(text, ())]
    assert defuse(text) == text


def test_a_marker_after_the_full_stop_belongs_to_the_sentence_before():
    assert read("It is red. [1] It is big.[2] 它很大。【3】它很红[4]。") == [
        ("It is red.", (1,)),
        ("It is big.", (2,)),
        ("它很大。", (3,)),
        ("它很红。", (4,)),
    ]


def test_lists_and_code_come_through_as_they_were_written():
    draft = "## Setup\n\nFollow these steps:\n1. Ask Dr. Rao.\n   - Wait 2.5 days.\n\n"
    draft += "```py\nx = a [1]  # Yes. No.\n\ny = 2\n```\nDone."
    sentences = parse(draft, complete=True)
    assert "".join(sentence.lead + sentence.text for sentence in sentences) == draft
    assert [sentence.kind for sentence in sentences] == ["aside", "aside", "claim", "claim", "code", "claim"]


def test_a_wrapped_line_is_one_sentence():
    assert read("Gift cards can be\nrefunded [1].") == [("Gift cards can be\nrefunded.", (1,))]


def test_a_yes_stays_with_its_grounds():
    assert read("Yes. It is free [1]. Ask us.") == [("Yes. It is free.", (1,)), ("Ask us.", ())]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Happy to help!", "aside"),
        ("Thanks for reaching out.", "aside"),
        ("I'm sorry to hear that.", "aside"),
        ("Let me know if you have any other questions.", "aside"),
        ("Is there anything else I can help you with?", "aside"),
        ("Do you mean the Basic plan, or the Pro plan?", "aside"),
        ("I'm sorry to hear about your laptop.", "aside"),
        ("Feel free to ask if anything is unclear.", "aside"),
        ("I'm sorry that refunds have ended.", "claim"),
        ("Here is what I found:", "aside"),
        ("Vielen Dank für Ihre Frage!", "aside"),
        ("希望对您有帮助。", "aside"),
        ("The sources don't say who pays for postage.", "gap"),
        ("I'm sorry, but I couldn't find any information about that.", "gap"),
        ("However, the provided documents do not mention sale items.", "gap"),
        ("Dazu sagen die Quellen nichts.", "gap"),
        ("资料中没有提到运费。", "gap"),
        ("Happy to help, and refunds are always free!", "claim"),
        ("Of course you can!", "claim"),
        ("Did you know that refunds are free?", "claim"),
        ("Would you like a refund, since returns are free?", "claim"),
        ("The sources don't say, but it is probably free.", "claim"),
        ("I don't know the fee and refunds are instant.", "claim"),
        ("Refunds are always free:", "claim"),
        ("No.", "claim"),
    ],
)
def test_only_what_asserts_nothing_is_an_aside_or_a_gap(text, kind):
    assert [sentence.kind for sentence in parse(text, complete=True)] == [kind]


def test_a_sentence_is_released_once_the_next_has_begun():
    assert parse("It is red. [1", complete=False) == []
    assert [sentence.markers for sentence in parse("It is red. [1] It is", complete=False)] == [(1,)]


PIECES = [
    *(
        "It is red",
        "costs 3.5",
        "Dr.",
        "e.g.",
        "U.S.",
        "Yes",
        "No.",
        "items",
        "the",
        "很大",
        "Rao",
        "1.",
        "- ",
        "# ",
        "|",
    ),
    *(
        ".",
        ". ",
        "!",
        "?",
        "。",
        ":",
        ",",
        '"',
        ")",
        "(",
        " ",
        " ",
        "\n",
        "\n\n",
        "\r\n",
        "**",
        "`",
        "```",
        "```py\n",
        "~~~",
    ),
    *("[1]", " [2]", "[1, 2]", "【3】", "[", "]", "[Source 1]", "(https://a.example/b)"),
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=4, max_size=25).map("".join))
def test_no_further_text_changes_a_sentence_that_was_released(draft):
    final = parse(draft, complete=True)
    for end in range(len(draft) + 1):
        so_far = parse(draft[:end], complete=False)
        assert so_far == final[: len(so_far)]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=4, max_size=60))
def test_a_draft_read_in_pieces_has_the_same_sentences(pieces):
    splitter = Splitter()
    streamed = [sentence for piece in pieces for sentence in splitter.feed(piece)] + splitter.finish(complete=True)
    assert streamed == parse("".join(pieces), complete=True)


@pytest.mark.parametrize(
    "draft", ["It is free [1]. " * 400, "Yes. " * 1500, "```\n" + "x = 1\n" * 2000, "word " * 2000]
)
def test_reading_a_draft_in_pieces_is_linear(monkeypatch, draft):
    scanned, settled = [], sentences._settled
    monkeypatch.setattr(sentences, "_settled", lambda text: scanned.append(len(text)) or settled(text))
    splitter = Splitter()
    for at in range(0, len(draft), 4):
        splitter.feed(draft[at : at + 4])
    assert sum(scanned) < 20 * len(draft)


@pytest.mark.parametrize(
    ("text", "cited"),
    [
        ("It is free.", "It is free [2][1]."),
        ("Read items[1].", "Read items[1] [2][1]."),
        ("Gift cards", "Gift cards [2][1]"),
        ('He said "stop."', 'He said "stop." [2][1]'),
        ("It is in the U.S.", "It is in the U.S. [2][1]"),
        ("它很大。", "它很大 [2][1]。"),
        ("| Pro | $25 |", "| Pro | $25 [2][1] |"),
    ],
)
def test_markers_are_put_back_where_they_are_read_again(text, cited):
    assert cite(text, [2, 1, 2]) == cited
    assert read(cited) == [(text, (2, 1))]


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("It opened in 1975.[3][4] It grew [5].", "It opened in 1975. It grew."),
        ("Set sizes to [1, 2].", "Set sizes to (1, 2)."),
        ("See ![the map](https://a.example/?q=secret) here.", "See the map here."),
        ("See !![a](b)[c](https://a.example) here.", "See !a[c](https://a.example) here."),
        ('See <img src="https://a.example/x"> here.', "See  here."),
        ("See <im<img>g src=//a.example> here.", "See  here."),
        ("Write `![alt](url)` or <b>bold</b>.", "Write `![alt](url)` or <b>bold</b>."),
    ],
)
def test_a_quoted_source_brings_no_marker_and_nothing_that_loads_itself(source, shown):
    assert defuse(source) == shown
