"""Each sentence of the answer, beside the words that it rests on."""

import re
from collections.abc import Sequence
from typing import Any

from cragline.core.answer import Answer, Citation, Claim
from cragline.runtime.trace import Trace
from cragline.text.sentences import sentences
from cragline.traces.viewer.markdown import Span, excerpt
from cragline.traces.viewer.markup import Markup, rendered, tag
from cragline.traces.viewer.story import NodeVisit, passages

#: Of the passage, on each side of a quote.
CONTEXT_CHARACTERS = 160


def evidence(trace: Trace, visits: Sequence[NodeVisit]) -> Markup | None:
    """Sentences that the checker kept from the asker come last."""
    claims = trace.answer.claims if trace.answer else ()
    rows = [_supported(claim, trace.answer, trace) for claim in claims if trace.answer]
    drafted = {one["text"]: one for visit in visits for one in visit.claims if one["verdict"] != "supported"}
    rows += [_held_back(one) for text, one in drafted.items() if text not in {claim.text for claim in claims}]
    return tag("div", rows, class_="claims") if rows else None


def _supported(claim: Claim, answer: Answer, trace: Trace) -> Markup:
    sources = [_source(cited, claim, answer, trace) for cited in answer.citations if cited.n in claim.citations]
    return _row(rendered(claim.text), claim.verdict, f"{claim.verdict} · {claim.support:.2f}", sources)


def _held_back(claim: dict[str, Any]) -> Markup:
    why = tag("p", f"The asker never saw this: {claim['why']}", class_="muted")
    return _row(tag("del", rendered(claim["text"])), claim["verdict"], claim["verdict"], why)


def _row(sentence: Markup, verdict: str, label: str, beside: object) -> Markup:
    return tag(
        "div", tag("div", sentence, tag("span", label, class_=f"pill {verdict}")), tag("div", beside), class_="claim"
    )


def _source(cited: Citation, claim: Claim, answer: Answer, trace: Trace) -> Markup:
    before, after, layout = _around(cited, trace)
    is_shared = sum(cited.n in other.citations for other in answer.claims) > 1
    start, end = _closest(cited.quote, claim.text) if is_shared else (0, len(cited.quote))
    shown, mark = excerpt(before + cited.quote + after, (len(before) + start, len(before) + end), CONTEXT_CHARACTERS)
    name = cited.doc_id if cited.kind == "document" else cited.uri or cited.title
    place = (name, " › ".join(cited.headings), cited.page and f"page {cited.page}", cited.location)
    caption = tag("b", f"[{cited.n}] "), " · ".join(str(part) for part in place if part)
    return tag("figure", tag("figcaption", caption), tag("blockquote", rendered(shown, mark, is_code=layout == "code")))


def _closest(quote: str, claim: str) -> Span:
    """A citation's quote spans what all its claims use. This is the part that has this claim's words."""
    if claim in quote:
        return quote.index(claim), quote.index(claim) + len(claim)
    wanted, spans = _words(claim), sentences(quote)
    shared = [len(wanted & _words(quote[start:end])) for start, end in spans]
    best = [span for span, count in zip(spans, shared, strict=True) if count >= 0.6 * max(shared)]
    return (best[0][0], best[-1][1]) if best else (0, len(quote))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{3,}|\d+", text.casefold()))


def _around(cited: Citation, trace: Trace) -> tuple[str, str, str]:
    """The rest of the quote's paragraph on each side, and the passage's layout."""
    for passage in passages(trace):
        start, text = cited.start - passage.start, passage.text
        if passage.doc_id == cited.doc_id and start >= 0 and text.startswith(cited.quote, start):
            before, after = text[:start], text[start + len(cited.quote) :]
            return before.rpartition("\n\n")[2], after.partition("\n\n")[0], passage.layout
    return "", "", "prose"
