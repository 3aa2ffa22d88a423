"""The calls that can answer a question without a search: the FAQ, and the answer cache."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from cragline.core.documents import Passage
from cragline.core.evidence import Statement
from cragline.core.record import Record, digest
from cragline.knowledge import editions
from cragline.policies.caching import Caching
from cragline.runtime.call import Call, World
from cragline.runtime.calls import in_thread, on_a_core
from cragline.runtime.entries import Opening
from cragline.storage import answers
from cragline.text import paraphrases

if TYPE_CHECKING:  # a replay imports no index and no model
    from cragline.models.local import Models
    from cragline.storage.database import Database

T = TypeVar("T")

#: How many known questions the local models compare with the one asked.
CANDIDATES = 3


class Recipe(NamedTuple):
    """Hashes of an agent's parts and settings, which a cached answer must match."""

    parts: str
    #: How hard it searches. None for a run that has been stepped down, to which any answer in the cache will do.
    effort: str | None
    #: Whether the application's own code has a say, which may treat each user differently.
    is_personal: bool


class Kept(Record):
    """An answer in the cache. Nothing in it says who asked, or in which words."""

    run_id: str
    statements: tuple[Statement, ...]
    confidence: float | None
    cuts: tuple[str, ...]
    #: Every document that its run read.
    sources: tuple[str, ...]


class Recalled(Record):
    """The result of a look in the answer cache."""

    hit: Kept | None = None
    recipe: Recipe
    #: Where this run's own answer belongs, and the documents' edition that it will be made from. Empty for nowhere.
    scope: str = ""
    edition: str = ""


def curated(opening: Opening, settings: Caching) -> Call[Passage | None]:
    """Find the FAQ entry for the question, among those that the asker may read."""
    question, principal, where = opening.question, opening.principal, opening.where

    def perform(world: World) -> Passage | None:
        from cragline.knowledge.faq import questions

        if (catalogue := catalogue_of(world)) is None:
            return None
        known = questions(catalogue, principal.tenant)
        if (found := known.answer(question, principal, where)) or not settings.by_meaning:
            return found
        near = ((one, known.answer(one, principal, where)) for one in known.near(question, 10 * CANDIDATES))
        readable = [(one, passage.text, passage) for one, passage in near if passage]
        return _same_in_meaning(world.models, question, readable[:CANDIDATES], settings)

    matching = [settings.similarity, settings.entailment] if settings.by_meaning else None
    return Call(
        kind="faq",
        request={"question": question, "principal": principal, "where": where, "by_meaning": matching},
        returns=Passage | None,
        perform=(on_a_core if settings.by_meaning else in_thread)(perform),
        sources=lambda passage: [passage.doc_id] if passage else [],
        prepare=_load_models if settings.by_meaning else None,
    )


def cached(opening: Opening, recipe: Recipe, settings: Caching) -> Call[Recalled]:
    """Look the question up in the answer cache.

    The recipe is in the result and not the request, so that a replay under other settings gets past a miss.
    """
    question, principal = opening.question, opening.principal

    def perform(world: World) -> Recalled:
        if (catalogue := catalogue_of(world)) is None:
            return Recalled(recipe=recipe)
        with catalogue.read() as connection:
            edition = editions.edition(connection, principal.tenant)
            named = editions.named_users(catalogue, connection, principal.tenant)
        user = principal.id if recipe.is_personal or principal.id in named else None
        scope = digest([edition, principal.roles, user, opening.where, recipe.parts])
        hit = _find(world, scope, recipe.effort, question, settings)
        is_open = hit is not None and world.may_read(principal, set(hit.sources))
        return Recalled(hit=hit if is_open else None, recipe=recipe, scope=scope, edition=edition)

    return Call(
        kind="cache",
        request={"question": question, "principal": principal, "where": opening.where},
        returns=Recalled,
        perform=(on_a_core if settings.by_meaning else in_thread)(perform),
        sources=lambda recalled: recalled.hit.sources if recalled.hit else (),
    )


def asked(question: str) -> str:
    """Return the cache key of a question's wording."""
    return digest(paraphrases.plain(question))


def means_the_same(models: "Models", one: str, other: str, settings: Caching, answer: str = "") -> bool:
    """Return whether two questions mean the same. They never do in a language that the checker does not read."""
    from cragline.models.encoders.provided import ProvidedEmbedder

    one, other, checker = paraphrases.bare(one), paraphrases.bare(other), models.checker
    if not (
        checker.reads(f"{one}\n{other}") and paraphrases.may_be_the_same(one, other, answer, checker.may_be_a_name)
    ):
        return False
    embedder = models.embedder
    is_local = not isinstance(embedder, ProvidedEmbedder)  # a look-up sends nothing to a third party
    if is_local and float(embedder.embed_query(one) @ embedder.embed_query(other)) < settings.similarity:
        return False
    return all(view.entails >= settings.entailment for view in checker.entail([(one, other), (other, one)]))


def catalogue_of(world: World) -> "Database | None":
    """Return the catalogue's database, or None for a `Retriever`, which does not tell when its documents change."""
    from cragline.knowledge import Knowledge

    return world.knowledge.database if isinstance(world.knowledge, Knowledge) else None


def _find(world: World, scope: str, effort: str | None, question: str, settings: Caching) -> Kept | None:
    with world.runs.database.read() as connection:
        if entry := answers.find(connection, scope, effort, asked(question)):
            return Kept.model_validate(entry)
        if not settings.by_meaning:
            return None
        near = paraphrases.closest(question, answers.recent(connection, scope, effort), CANDIDATES)
        found = {one: answers.find(connection, scope, effort, asked(one)) for one in near}
    entries = {one: Kept.model_validate(entry) for one, entry in found.items() if entry}  # one may have just expired
    discreet = [(one, _said(kept), kept) for one, kept in entries.items() if not _echoes(kept, one, question)]
    return _same_in_meaning(world.models, question, discreet, settings)


def _same_in_meaning(
    models: "Models", question: str, known: Iterable[tuple[str, str, T]], settings: Caching
) -> T | None:
    """Return the value of the first known question that means the same. `known` holds (question, answer, value)."""
    return next((found for one, text, found in known if means_the_same(models, question, one, settings, text)), None)


def _said(kept: Kept) -> str:
    return "\n".join(statement.text for statement in kept.statements)


def _echoes(kept: Kept, first: str, question: str) -> bool:
    """Whether the answer repeats a word that only its first asker wrote."""
    cited = (excerpt.passage for statement in kept.statements for excerpt in statement.excerpts)
    public = "\n".join([question, *(f"{passage.title}\n{passage.text}" for passage in cited)])
    private = paraphrases.words(first) - paraphrases.words(public)
    return bool(private & paraphrases.words("\n".join([_said(kept), *kept.cuts])))


def _load_models(world: World) -> bool:
    world.models.checker.warm()
    world.models.embedder.warm()
    return True
