"""All that a draft may rest on: the evidence, the instructions, today's date, the ledger and the asker's own words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from cragline.checker.verifier import DONE
from cragline.core.chat import Message
from cragline.core.documents import Passage
from cragline.core.evidence import GIVEN, Evidence
from cragline.graph import prompts
from cragline.graph.memory import standing
from cragline.graph.tool_state import OUTDATED
from cragline.graph.turn import Turn
from cragline.policies.effects import call_id
from cragline.policies.fencing import fence
from cragline.runtime.conversation import Use
from cragline.text import followups

#: The most of a conversation that the writer and the judge are shown whole.
HISTORY_CHARACTERS = 8000


@dataclass(frozen=True)
class Grounds:
    turn: Turn
    #: Marker `n` is `evidence[n - 1]`.
    evidence: Sequence[Evidence]

    @cached_property
    def passages(self) -> tuple[Passage, ...]:
        """The evidence, and then the sources that are never cited."""
        return *(kept.passage for kept in self.evidence), *self.instructions, _given("date", self.today), *self.ledger

    @property
    def instructions(self) -> tuple[Passage, ...]:
        text = self.turn.settings.instructions
        return (_given("instructions", text),) if text else ()

    @cached_property
    def current(self) -> tuple[Passage, ...]:
        """Without the text of the readings that a later write may have made false. The local check cannot tell."""
        return tuple(old.replace(text="") if OUTDATED in old.metadata else old for old in self.passages)

    @cached_property
    def ledger(self) -> tuple[Passage, ...]:
        """A line for each write of the conversation, made or not."""
        return tuple(_ledger(self.turn))

    @cached_property
    def askers_words(self) -> str:
        """One message to a line, the latest last."""
        earlier = (message.content for message in self.turn.history if message.role == "user")
        return "\n".join(" ".join(text.split()) for text in (*earlier, self.turn.opening.question))

    @property
    def today(self) -> str:
        return prompts.today(self.turn.opening.started_at)

    def shown(self, history_characters: int = HISTORY_CHARACTERS, *, answers: bool = True) -> str:
        """The evidence, ledger, conversation and date. A judge is not shown earlier `answers`, which are no source."""
        history = [message for message in self.turn.history if answers or message.role == "user"]
        ledger = fence("ledger", "\n".join(line.text for line in self.ledger)) if self.ledger else ""
        sources = prompts.sources(self.evidence, self._notes)
        earlier = prompts.history(_fitted(history, history_characters))
        return "\n\n".join(filter(None, (sources, ledger, earlier, self.today)))

    @property
    def _notes(self) -> dict[str, dict[str, str]]:
        notes = self.turn.search.extent.notes(self.evidence)
        for passage in (kept.passage for kept in self.evidence if OUTDATED in kept.passage.metadata):
            notes[passage.id] = {"note": "read before a later change"}
        return notes


def _ledger(turn: Turn) -> Iterator[Passage]:
    made = (result for result in turn.acting.results if result.is_write)
    writes = [use for use in turn.memory.uses if use.state != "read"]
    writes += [Use(turns_ago=0, tool=result.tool, arguments=result.arguments, state="succeeded") for result in made]
    for n, write in enumerate(writes, 1):
        line = _given(f"ledger:{n}", standing(write))
        yield (
            line.replace(metadata={DONE: call_id(write.tool, write.arguments)}) if write.state == "succeeded" else line
        )


def _given(name: str, text: str) -> Passage:
    return Passage(id=f"{GIVEN}{name}", doc_id="", text=text, start=0, end=len(text))


def askers_passage(grounds: Grounds) -> Passage:
    """For a judge's quotations. The local check is told the asker's words apart, since they support no rule."""
    return _given("asker", grounds.askers_words)


def _fitted(history: Sequence[Message], characters: int) -> Sequence[Message]:
    """The latest messages whole, after the start of each earlier one of the asker's."""
    if sum(len(message.content) for message in history) <= characters:
        return history
    room, whole = characters * 2 // 3, 0
    while (room := room - len(history[-whole - 1].content)) >= 0:
        whole += 1
    if whole < 2:
        return followups.summarised(history, characters) if characters else ()
    asked = [message for message in history[:-whole] if message.role == "user"]
    share = characters // 3 // max(len(asked), 1)
    return [*(message.replace(content=message.content[:share]) for message in asked), *history[-whole:]]
