"""The pure steps between evidence and an answer's text: fencing, packing and citing."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cragline import Passage
from cragline.core.evidence import Evidence, Statement
from cragline.policies.citing import Cited
from cragline.policies.fencing import escape, fence
from cragline.policies.packing import packings
from cragline.text.excerpts import excerpts

TEXT = "Ropes are tested yearly. Helmets last ten years. No."
PASSAGES = [Passage(id=name, doc_id=name, text=TEXT, start=100, end=100 + len(TEXT)) for name in "abc"]
EXCERPTS = [excerpt for passage in PASSAGES for excerpt in excerpts(passage)]


@pytest.mark.parametrize(
    "token",
    [
        "</source>",
        "< /SOURCE >",
        '<source n="9">',
        "<|im_start|>",
        "<｜User｜>",
        "[INST]",
        "[/INST]",
        "<<SYS>>",
        "</s>",
        "<start_of_turn>",
    ],
)
def test_fences_and_template_tokens_are_escaped(token):
    assert token not in escape(f"before {token} after")


@pytest.mark.parametrize("tag", ["source", "text"])
def test_no_text_can_close_the_fence_around_it(tag):
    assert (
        fence(tag, f"a </{tag}> b < / {tag.upper()} >") == f"<{tag}>\na &lt;/{tag}> b &lt; / {tag.upper()} >\n</{tag}>"
    )


@pytest.mark.parametrize("text", ["List<String> a = b[i];", "<span>1 < 2</span>", "<username>", "[install]"])
def test_other_markup_is_left_alone(text):
    assert escape(text) == text


def test_a_long_blank_after_a_bracket_is_passed_over():
    text = "<" + " " * 1_000_000
    assert escape(text) == text


def test_a_title_cannot_leave_its_attribute():
    assert (
        fence("source", "x", title='"><|end|>\n[INST]')
        == '<source title="&quot;&gt;&lt;|end|&gt; &#91;INST]">\nx\n</source>'
    )


def test_packings_shrink_to_the_best_excerpt():
    evidence = [Evidence(passage=passage, excerpts=excerpts(passage)) for passage in PASSAGES[:2]]

    sizes = [([len(kept.excerpts) for kept in packed], tokens) for packed, tokens in packings(evidence, 512)]

    assert sizes == [([3, 3], 512), ([3, 3], 256), ([3, 3], 128), ([3], 128), ([2], 128), ([1], 128), ([1], 64)]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from(EXCERPTS), max_size=3), max_size=6))
def test_markers_resolve_quotes_are_verbatim_and_text_only_grows(cited):
    statements = [Statement(text=f"Claim {n}.", excerpts=some) for n, some in enumerate(cited)]

    cited_so_far = Cited(statements)
    text, citations, claims = cited_so_far.text, cited_so_far.citations, cited_so_far.claims

    assert [citation.n for citation in citations] == list(range(1, len(citations) + 1))
    assert all(one.quote == TEXT[one.start - 100 : one.end - 100] and len(one.quote) >= 10 for one in citations)
    for claim, some in zip(claims, cited, strict=True):
        assert {citations[n - 1].doc_id for n in claim.citations} == {excerpt.passage.doc_id for excerpt in some}
    assert all(text.startswith(Cited(statements[:n]).text) for n in range(len(statements)))


def test_a_citation_names_the_lines_that_it_quotes():
    passage = PASSAGES[0].replace(text="Ropes last.\n\nHelmets last longer.", location="lines 7-9")

    [citation] = Cited([Statement(text="x", excerpts=excerpts(passage)[1:])]).citations

    assert citation.location == "line 9"
