"""Answers and passages, as a person at a terminal reads them."""

import re
from collections.abc import Generator
from contextlib import closing
from typing import TYPE_CHECKING

from rich.padding import Padding
from rich.text import Text

from cragline.cli.output import err, out, plain

if TYPE_CHECKING:
    from cragline.core.answer import Answer, Citation
    from cragline.core.documents import Passage
    from cragline.core.events import Event
    from cragline.graph.settings import Settings

_DOING = {
    "retrieve": "Searching",
    "grade": "Reading",
    "rewrite": "Looking for other words",
    "generate": "Writing",
    "verify_citations": "Checking",
}
QUOTE_CHARACTERS = 400


def print_as_it_comes(events: "Generator[Event]", settings: "Settings") -> "Answer":
    with err.status("Thinking") as spinner, closing(events):
        for event in events:
            if event.type == "progress":
                spinner.update(_DOING.get(event.node, "Thinking"))
            elif event.type == "sentence":
                spinner.stop()
                out.print(plain(event.text), end="")
            else:
                answer = event.answer
    out.print()
    _print_sources(answer, settings)
    return answer


def _print_sources(answer: "Answer", settings: "Settings") -> None:
    from cragline.graph.sources import listed

    for citation in listed(answer.citations, settings):
        # A quoted answer has said the source's words already.
        _print_source(citation, with_quote=answer.confidence is None and not _is_said(citation.quote, answer.text))
    if answer.related:
        out.print(plain(f"\n{settings.wording.related}"))
    for section in answer.related:
        _print_source(_from_its_heading(section), with_quote=True)
    notes = [f"{claim.verdict.capitalize()}: {claim.text}" for claim in answer.claims if claim.verdict != "supported"]
    for note in (*notes, *answer.cuts):
        err.print(plain(note), style="yellow")
    err.print(f"\n{_summary(answer)}", style="dim")


def _from_its_heading(section: "Citation") -> "Citation":
    """A section may begin with its neighbour's text, and only its start is shown."""
    heading = re.escape("".join(section.headings[-1:]))
    _, *under = re.split(rf"(?m)^#* ?{heading}\s*$", section.quote, maxsplit=1) if heading else [""]
    return section.replace(quote=under[0]) if under else section


def _print_source(citation: "Citation", *, with_quote: bool) -> None:
    out.print(Text.assemble((f"\n[{citation.n}] ", "cyan"), plain(_place(citation))))
    if with_quote:
        quote = " ".join(plain(citation.quote).split())
        start = quote[:QUOTE_CHARACTERS]
        shown = quote if quote == start else f"{start.rpartition(' ')[0] or start}…"
        out.print(Padding.indent(Text(f"“{shown}”", "dim"), 4), soft_wrap=False)


def _is_said(quote: str, text: str) -> bool:
    return " ".join(plain(quote).split()).rstrip(".!?。") in plain(text)


def _place(citation: "Citation") -> str:
    page = f"page {citation.page}" if citation.page and not (citation.location or "").startswith("slide") else None
    source = citation.uri if citation.kind == "web" else citation.doc_id
    return " · ".join(filter(None, (source, " > ".join(citation.headings), page, citation.location)))


def _summary(answer: "Answer") -> str:
    usage = answer.usage
    tokens = usage.input_tokens + usage.output_tokens
    parts = (
        f"{answer.status} ({answer.reason})" if answer.reason else answer.status,
        f"{usage.seconds:.1f} s",
        tokens and f"{'about ' * usage.estimated}{tokens:,} tokens",
        usage.cost_usd and f"${usage.cost_usd:.{4 if usage.cost_usd >= 0.001 else 6}f}",
        f"run {answer.run_id}",
    )
    return " · ".join(str(part) for part in parts if part)


def print_passage(number: int, passage: "Passage", remark: str) -> None:
    place = [passage.doc_id, " > ".join(passage.headings), passage.page and f"page {passage.page}", passage.location]
    out.print(plain(f"{number}. {', '.join(str(part) for part in place if part)} ({remark})"), style="bold")
    out.print(plain("\n".join(filter(None, (passage.table_head, passage.text)))), end="\n\n")
