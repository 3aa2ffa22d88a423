"""Upper bounds on a prompt's tokens, from the providers' earlier counts and the models' tokenizers.

A bound may rest on earlier runs or on a tokenizer, and a replay has neither. So the journal keeps each bound.
"""

from collections import defaultdict, deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

from pydantic import ValidationError

from cragline.core.budget import Spend
from cragline.core.chat import ChatReply, ChatRequest, ModelCard
from cragline.policies.tokens import (
    Count,
    Meter,
    cost,
    is_plausible,
    likely_input_tokens,
    most_cost,
    most_input_tokens,
)
from cragline.runtime.call import Call, World
from cragline.runtime.entries import Called, Entry, Opening, Setup
from cragline.runtime.journal import ENTRIES

#: How many of a model's latest prompts a run looks through.
_LATEST = 12


@dataclass(frozen=True, kw_only=True)
class ChatCall(Call[ChatReply]):
    """A call to a chat model, whose worst case follows from a bound on its prompt's tokens."""

    prompt: ChatRequest
    card: ModelCard
    job: str

    def within(self, input_tokens: int) -> Self:
        """Return the same call, priced for a prompt of at most `input_tokens`."""
        price, written = self.card.price, self.prompt.max_output_tokens
        dollars = most_cost(price, input_tokens, written) if price else 0.0
        worst = Spend(model_calls=1, input_tokens=input_tokens, output_tokens=written, cost_usd=dollars)
        return replace(self, worst=worst, cost=partial(_spent, self.card, worst))

    @property
    def fits_window(self) -> bool:
        """Whether the prompt and the output cap fit the model's window.

        An estimate will do where a server refuses a prompt that is too long. Ollama cuts it, so there the bound is
        used.
        """
        room = self.card.window - self.prompt.max_output_tokens
        if self.worst.input_tokens <= room:
            return True
        return not self.card.name.startswith("ollama:") and likely_input_tokens(self.prompt) * 5 // 4 <= room


def _spent(card: ModelCard, worst: Spend, reply: ChatReply) -> Spend:
    counts = reply.input_tokens, reply.output_tokens, reply.cached_tokens, reply.cache_write_tokens
    dollars = cost(card.price, *counts) if card.price else 0.0
    used = Spend(model_calls=1, input_tokens=reply.input_tokens, output_tokens=reply.output_tokens, cost_usd=dollars)
    if not reply.estimated:
        return used
    margin = {"margin_tokens": worst.tokens - used.tokens, "margin_usd": worst.cost_usd - used.cost_usd}
    return used.replace(estimated=True, **{name: max(room, 0) for name, room in margin.items()})


class _Known:
    """One model's token counts in one run. Other runs are given only the counts of the application's own text."""

    def __init__(self, meter: Meter, instructions: str) -> None:
        self.meter, self._instructions = meter, instructions
        self._tokenizer = cache(meter.tokenizer) if meter.tokenizer else None
        self._counts: deque[Count] = deque(maxlen=_LATEST)

    def add(self, request: ChatRequest, reply: ChatReply) -> None:
        if not reply.estimated and is_plausible(request, reply.input_tokens):
            self._counts.append(Count.of(request, reply.input_tokens))
            self.meter.add(Count.of_standing_text(request, reply.input_tokens, self._instructions))

    def most_input_tokens(self, request: ChatRequest) -> int:
        if self.meter.doubted:
            return most_input_tokens(request)
        return most_input_tokens(request, [*self._counts, *self.meter.counts], self._tokenizer)


class Counts:
    """The token counts that one run has for each of its chat models."""

    def __init__(self) -> None:
        self._known: defaultdict[tuple[str, str], _Known] = defaultdict(lambda: _Known(Meter(), ""))

    @classmethod
    def live(cls, world: World, opening: Opening) -> Self:
        """Start from the counts of other runs, and of a conversation's last turn, for which it reads the store."""
        counts = cls()
        for job, model in world.chat.items():
            counts._known[job, model.card.name] = _Known(model.meter, str(opening.settings["instructions"]))
        for turn in world.runs.earlier_turns(opening.run_id, 1) if world.chat and opening.thread_id else ():
            with suppress(ValidationError):  # a later release wrote it
                counts.recall(ENTRIES.validate_python(world.runs.entries(turn.id)), opening.setup)
        return counts

    def recall(self, entries: Iterable[Entry], setup: Setup) -> None:
        """Add the counts in another run's journal, except those under a name that two of the models share."""
        for record in (entry for entry in entries if isinstance(entry, Called) and entry.kind == "chat"):
            models = [
                (job, card.name) for job, card in setup.chat_models.items() if card.name == record.request["model"]
            ]
            if len(models) == 1 and not record.failure:
                asked = {key: value for key, value in record.request.items() if key in ChatRequest.model_fields}
                self._known[models[0]].add(ChatRequest.model_validate(asked), ChatReply.model_validate(record.result))

    def learn(self, call: ChatCall, reply: ChatReply) -> None:
        """Add a reply's count. One that is over the call's bound makes later bounds ignore the model's counts."""
        known = self._known[call.job, call.card.name]
        known.meter.doubted |= not reply.estimated and reply.input_tokens > call.worst.input_tokens
        known.add(call.prompt, reply)

    def most_input_tokens(self, call: ChatCall) -> int:
        """Return the tightest known bound on the tokens of the call's prompt."""
        return self._known[call.job, call.card.name].most_input_tokens(call.prompt)
