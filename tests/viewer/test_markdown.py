"""Markdown as the trace and the chat page show it."""

import random

import lxml.html
import pytest

from cragline.traces.viewer.markdown import excerpt, tree
from cragline.traces.viewer.markup import rendered

TABLE = "| Size | Fee |\n| --- | --- |\n" + "".join(f"| size {n} | {n} pounds |\n" for n in range(100))


def html(text, mark=(0, 0), **options):
    return rendered(text, mark, **options).removeprefix('<div class="markdown" dir="auto">').removesuffix("</div>")


def span(text, quote):
    return text.rindex(quote), text.rindex(quote) + len(quote)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("3. *a*\n   - `b`", '<ol start="3"><li><em>a</em><ul><li><code>b</code></li></ul></li></ol>'),
        ("One.\nTwo.", "<p>One.<br>Two.</p>"),
        ("word " * 12 + "and\nmore", "<p>" + "word " * 12 + "and more</p>"),
        ("<b>a</b> &amp; \\*b", "<p>&lt;b&gt;a&lt;/b&gt; &amp; *b</p>"),
        ("[a](https://example.com) ![b](c.png) [1](d)", "<p>a (https://example.com) b [1](d)</p>"),
        ("2*3*4, 2**3**4, __init__ and 很**重要**的", "<p>2*3*4, 2**3**4, __init__ and 很<strong>重要</strong>的</p>"),
        ("| a<br>b |", "<table><tbody><tr><td>a<br>b</td></tr></tbody></table>"),
        ("[1]: a", "<p>[1]: a</p>"),
        ("| a | b |", "<table><tbody><tr><td>a</td><td>b</td></tr></tbody></table>"),
        ("```py\n# unfinished", "<pre><code># unfinished</code></pre>"),
    ],
)
def test_text_becomes_plain_elements(text, shown):
    assert html(text) == shown


@pytest.mark.parametrize(
    ("text", "quote", "marked"),
    [
        ("Pay **now.** Pay **now.**", "Pay **now.**", ["Pay ", "now."]),
        ("- a\r\n- b &amp; c\r\n- d", "- b &amp; c", ["b & c"]),
        (TABLE, "| size 7 | 7 pounds |", ["size 7", "7 pounds"]),
        ("```sh\nsh\nls\n```", "sh", ["sh"]),
    ],
)
def test_a_quote_is_marked_across_markup(text, quote, marked):
    assert [mark.text for mark in lxml.html.fromstring(rendered(text, span(text, quote))).iter("mark")] == marked


def test_a_file_of_code_is_not_read_as_markdown():
    assert html("# a\n*b*", (4, 7), is_code=True) == "<pre><code># a\n<mark>*b*</mark></code></pre>"


@pytest.mark.parametrize("text", ["*" * 3000 + "a" + "*" * 3000, "- " * 100 + "a"], ids=["emphasis", "lists"])
def test_text_that_nests_too_deeply_is_shown_as_it_is(text):
    assert html(text) == f"<pre><code>{text}</code></pre>"


@pytest.mark.parametrize(
    "text",
    ["|a" * 250 + "|\n" + "|-" * 250 + "|\n" + "a\n" * 300, "|" * 500 + "\na" * 200, "> " * 30 + "a\n" * 500],
    ids=["short rows", "no head", "lazy quotation"],
)
def test_text_that_costs_far_more_than_its_length_is_shown_as_it_is(text):
    assert [node.tag for node in tree(text)] == ["pre"]


def test_a_long_table_of_digits_is_still_a_table():
    assert [node.tag for node in tree("|a|b|c|\n|-|-|-|\n" + "|1|2|3|\n" * 500)] == ["table"]


@pytest.mark.parametrize("row", [1, 3, 50, 99])
def test_a_table_that_is_cut_keeps_its_head(row):
    text = f"Fees\n\n{TABLE}"
    shown = lxml.html.fromstring(rendered(*excerpt(text, span(text, f"| size {row} | {row} pounds |"), 60)))
    assert [cell.text for cell in shown.iter("th")] == ["Size", "Fee"]
    assert [mark.text for mark in shown.iter("mark")] == [f"size {row}", f"{row} pounds"]
    assert len(shown.findall(".//tr")) < 10


def test_any_text_is_shown_with_no_attribute_of_its_own_and_any_excerpt_keeps_its_quote():
    dice = random.Random(1)
    pieces = [*"*_`|[]()<>!#&\\\n\r\0 a1", "\n\n", "```\n", "- ", "> ", "|-|\n", "<a href=x>", "](http://x)", "&lt;"]
    for _ in range(500):
        text = "".join(dice.choices(pieces, k=40))
        start, end = sorted(dice.choices(range(len(text)), k=2))
        shown, mark = excerpt(text, (start, end), 10)
        assert shown[slice(*mark)] == text[start:end]
        page = lxml.html.fromstring(rendered(shown, mark))
        assert {name for part in page.iterdescendants() for name in part.attrib} <= {"start", "align"}
        assert not page.xpath("//a | //img")
