"""Answers that are ready: a curated one, or one that an earlier run made and checked."""

import asyncio
import time
from collections.abc import Sequence

from sqlalchemy.exc import SQLAlchemyError

from cragline.checker import defuse
from cragline.core.documents import Excerpt
from cragline.core.errors import StoreUnavailable
from cragline.core.evidence import Statement
from cragline.core.log import logger
from cragline.core.record import digest
from cragline.graph import prompts
from cragline.graph.turn import Ending, Turn
from cragline.knowledge.editions import edition
from cragline.runtime import lookups
from cragline.runtime.entries import Called
from cragline.runtime.gate import Step
from cragline.runtime.journal import Journal, sources
from cragline.runtime.lookups import Kept, Recalled, Recipe
from cragline.storage import answers
from cragline.storage.leases import Lease
from cragline.text import followups, paraphrases

#: The calls that depend on nothing but the question, the documents and the agent. Any other keeps an answer out.
_REPEATABLE = frozenset({"history", "faq", "cache", "search", "spelling", "rerank", "read", "entail", "chat", "hook"})
#: The settings that stepping down changes.
_EFFORT = {"cuts", "search", "k", "budget"}


async def ready_answer(turn: Turn, step: Step) -> Turn | None:
    """The turn, ended with an FAQ entry or a cached answer if there is one.

    In a conversation any question may lean on it, so only a first one goes to the cache.
    """
    settings, is_first = turn.settings.cache, not any(message.role == "user" for message in turn.history)
    stands_alone = is_first or not followups.leans(turn.question)
    if stands_alone and (entry := await step.call(lookups.curated(turn.opening, settings))):
        whole = Excerpt(passage=entry, start=0, end=len(entry.text), shown=entry.text)
        said = Statement(text=defuse(entry.text), excerpts=(whole,))
        return turn.but(cuts=()).ended(
            Ending("answered", None, (said,), basis="faq"), "an FAQ entry", entry=entry.doc_id
        )
    if not (settings.enabled and is_first):
        return None
    recalled = await step.call(lookups.cached(turn.opening, recipe := _recipe(turn), settings))
    # They differ in a replay under other settings, and in one whose settings were redacted.
    if (hit := recalled.hit) is None or (recalled.recipe != recipe and not turn.opening.redacted):
        return None
    ending = Ending("answered", None, hit.statements, basis="evidence", confidence=hit.confidence, cached=True)
    return turn.but(cuts=hit.cuts).ended(ending, "the cache holds its answer", run=hit.run_id)


async def remember(turn: Turn, ending: Ending, journal: Journal) -> None:
    """Keep a run's answer, if nothing went wrong or was left out on the way to it. A replay keeps nothing."""
    calls = [entry for entry in journal.entries if isinstance(entry, Called)]
    looked = next((call for call in calls if call.kind == "cache"), None)
    if not (journal.lease and looked and _is_whole(turn, ending) and all(map(_is_repeatable, calls))):
        return
    kept = Kept(
        run_id=turn.opening.run_id,
        statements=_without_scores(ending.statements),
        confidence=ending.confidence,
        cuts=turn.cuts,
        sources=tuple(sorted(sources(calls))),
    )
    try:
        await asyncio.to_thread(_keep, journal.lease, turn, Recalled.model_validate(looked.result), kept)
    except (SQLAlchemyError, StoreUnavailable):  # the asker is owed the answer all the same
        logger(run_id=kept.run_id).warning("not_cached", exc_info=True)


def _recipe(turn: Turn) -> Recipe:
    setup, chosen = turn.opening.setup, turn.settings.model_dump(mode="json", exclude_defaults=True)
    chosen.pop("daily", None)  # a cap on spending shapes no answer that is kept
    effort = digest({name: chosen.pop(name, None) for name in sorted(_EFFORT)})
    day = setup.model and prompts.today(turn.opening.started_at)  # a writer is told the date, and may rely on it
    parts = digest([turn.opening.version, day, chosen, setup.model_dump(mode="json", exclude_defaults=True)])
    return Recipe(parts, None if turn.settings.cuts else effort, is_personal=bool(setup.extensions))


def _is_whole(turn: Turn, ending: Ending) -> bool:
    is_plain_answer = (ending.status, ending.basis, ending.notice) == ("answered", "evidence", None)
    is_checked = bool(ending.statements) and all(one.verdict in ("supported", None) for one in ending.statements)
    gave_up = turn.writing.fallback or turn.acting.messages or turn.settings.cuts
    # Bounds may come from "last week", which will not mean the same tomorrow.
    return is_plain_answer and is_checked and not (ending.cached or gave_up or turn.bounds)


def _is_repeatable(call: Called) -> bool:
    result = call.result if isinstance(call.result, dict) else {}
    is_partial = result.get("finish", "stop") != "stop" or result.get("notes")
    return call.kind in _REPEATABLE and call.failure is None and not is_partial


def _without_scores(statements: Sequence[Statement]) -> tuple[Statement, ...]:
    """They were scored against the first asker's words."""

    def bare(excerpt: Excerpt) -> Excerpt:
        return excerpt.replace(passage=excerpt.passage.replace(score=0.0, scores={}))

    return tuple(one.replace(excerpts=tuple(map(bare, one.excerpts))) for one in statements)


def _keep(lease: Lease, turn: Turn, recalled: Recalled, kept: Kept) -> None:
    settings, question, tenant = turn.settings.cache, turn.opening.question, turn.opening.principal.tenant
    row = {
        "scope": recalled.scope,
        "asked": lookups.asked(question),
        "effort": recalled.recipe.effort,
        "tenant": tenant,
        "expires_at": time.time() + settings.max_seconds,
        "entry": kept.model_dump(mode="json"),
    }
    if settings.by_meaning and len(question) <= paraphrases.LONGEST:
        row |= {"question": question, "words": " ".join(sorted(paraphrases.words(question)))}
    with lease.write() as connection:
        # Not if the documents have changed meanwhile, nor in an evaluation, whose runs are kept apart from them.
        if edition(connection, tenant) == recalled.edition:
            answers.keep(connection, row, most=settings.max_entries)
