"""Answers from the chat model's own knowledge, after SKR (Wang et al., 2023)."""

from pydantic import BaseModel

from cragline.checker import defuse, parse
from cragline.extending import Move, Step, Technique, Turn, decide, node, spelling
from cragline.techniques import general
from cragline.text import followups
from cragline.text.overlap import said, whole


class KnownAnswer(BaseModel):
    is_general_knowledge: bool
    answer: str


class SelfKnowledge(Technique):
    """Gives up "checked or refused" for general knowledge. Such an answer has `basis="model"` and a visible label.

    SKR asks the model whether it knows, and skips the search if it does. A model will say that it knows your refund
    policy, so here its word comes last: the documents must be off the subject, and rules must find that the question
    names a subject which is in no passage found, tool, instruction, glossary or earlier talk of the team's affairs.
    """

    #: Names of the team, its products and its people, for askers whose documents may not mention them.
    ours: tuple[str, ...] = ()
    prompt: str = (
        "Decide whether the question is general knowledge that an encyclopedia answers. It is not if it is about a "
        "company's own rules, products or people. If it is and you are sure, answer in one or two sentences. "
        "Otherwise leave the answer empty."
    )

    @node(before="rewrite")
    async def self_knowledge(self, turn: Turn, step: Step) -> Turn | Move:
        is_due = step.visit == 1 and turn.model and _has_no_other_source(turn) and _searched_everything(turn)
        if not (is_due and self._is_general(turn)):
            return turn
        if await spelling(turn, step):
            return turn  # it may be a name of ours, misspelt
        known = await decide(turn, step, self.prompt, turn.question, KnownAnswer)
        if not (known and known.is_general_knowledge and _may_be_shown(text := " ".join(known.answer.split()))):
            return turn
        labelled = f"{turn.settings.wording.unverified}\n\n{defuse(text)}"
        return turn.reply(labelled, basis="model")

    def _is_general(self, turn: Turn) -> bool:
        tools = (f"{card.name} {card.description}" for card in turn.opening.setup.tools if not card.hands_off)
        is_claimed = any(said(turn.question) & said(text) for text in (*self.ours, *tools))
        glossary = str(turn.opening.setup.techniques.get("Glossary", ""))
        earlier = (one.content for one in turn.history if "[1]" in one.content or general.is_ours(one.content))
        known = (turn.settings.instructions, glossary, *earlier, *map(whole, turn.found))
        return not is_claimed and general.is_general(turn.question, known)


def _has_no_other_source(turn: Turn) -> bool:
    """A question that had to be completed or reworded leans on the conversation, or on the team's own words."""
    leans = bool(turn.history) and followups.leans(turn.question)
    is_as_asked = turn.question == turn.opening.question and not (leans or turn.where)
    return turn.grade == "incorrect" and is_as_asked and not (turn.acting.messages or turn.web_search)


def _searched_everything(turn: Turn) -> bool:
    """A source that is down, an index that lags or a passage that did not fit may be the one that has the answer."""
    harmless = {*turn.settings.cuts, turn.settings.grading.notice(turn.opening.setup.local_models)}
    return harmless.issuperset(turn.cuts)


def _may_be_shown(answer: str) -> bool:
    sentences = parse(answer, complete=True)
    return bool(sentences) and all(one.kind == "claim" for one in sentences) and not general.is_ours(answer)
