"""One run, on one page."""

from datetime import UTC, datetime

from cragline.policies.effects import described
from cragline.runtime.trace import Trace
from cragline.traces.viewer import story
from cragline.traces.viewer.diagram import diagram
from cragline.traces.viewer.ending import ending
from cragline.traces.viewer.evidence import evidence
from cragline.traces.viewer.markup import Markup, document, rendered, tag
from cragline.traces.viewer.spending import budget
from cragline.traces.viewer.timeline import timeline


def page(trace: Trace) -> str:
    """HTML with no script, which fetches nothing."""
    visits = story.visits(trace)
    sections = {
        "Answer and evidence": [_answer(trace), evidence(trace, visits)],
        "Path": [diagram([(visit.node, visit.to) for visit in visits]), _steps(visits)],
        "Budget": budget(trace, visits),
        "Timeline": timeline(visits, story.usage(trace).seconds),
        "Made with": _made_with(trace),
    }
    body = [tag("section", tag("h2", title), content) for title, content in sections.items()]
    return document(f"{trace.opening.question:.80} · cragline", tag("main", _header(trace), body))


def _header(trace: Trace) -> Markup:
    opening, spent = trace.opening, story.usage(trace)
    tokens = spent.input_tokens + spent.output_tokens
    facts = (
        f"{spent.seconds:.2f} s",
        tokens and f"{'about ' * spent.estimated}{tokens:,} tokens",
        spent.cost_usd and f"${spent.cost_usd:.4f}",
        f"asked by {opening.principal.id} in {opening.principal.tenant}",
        f"{datetime.fromtimestamp(opening.started_at, UTC):%Y-%m-%d %H:%M} UTC",
        opening.redacted and "redacted",
    )
    status = tag("span", story.status(trace), class_=f"pill {trace.answer.status if trace.answer else 'failed'}")
    return tag(
        "header",
        tag("div", f"cragline run {opening.run_id[:12]}", class_="label"),
        tag("h1", opening.question, dir="auto"),
        tag("p", ending(trace), class_="ending"),
        tag("p", status, " · ".join(str(fact) for fact in facts if fact), class_="facts"),
    )


def _answer(trace: Trace) -> list[Markup]:
    if trace.answer is None:
        return [tag("p", "It has no answer.", class_="muted")]
    cuts = [tag("p", cut, class_="cut") for cut in trace.answer.cuts]
    text, quotes_approver = trace.answer.text, trace.answer.reason == "approval_refused"
    shown = tag("p", text, class_="words") if quotes_approver else rendered(text)
    sections = (" › ".join([section.doc_id, *section.headings]) for section in trace.answer.related)
    related = [tag("p", f"Offered with it: {section}", class_="muted") for section in sections]
    return [tag("div", shown, class_="answer"), *related, *cuts]


def _steps(visits: list[story.NodeVisit]) -> Markup:
    """The path as a list, for a screen that is too narrow for the diagram."""
    return tag("ol", [tag("li", visit.node) for visit in visits], class_="steps")


def _made_with(trace: Trace) -> Markup:
    opening, setup = trace.opening, trace.opening.setup
    parts = {
        "run": opening.run_id,
        "cragline": opening.version,
        "roles": ", ".join(opening.principal.roles),
        **{"chat model" if job == "model" else job: card.name for job, card in setup.chat_models.items()},
        **setup.local_models,
        "tools": ", ".join(f"{card.name} ({card.effect})" for card in setup.tools),
        "techniques": ", ".join(described(name, options) for name, options in setup.techniques.items()),
        "prompts": ", ".join(f"{name} {version}" for name, version in opening.prompt_versions.items()),
    }
    return tag("dl", [(tag("dt", name), tag("dd", value)) for name, value in parts.items() if value])
