"""What the annotators that ask a chat model share: a cap on spending, a time limit and retries."""

import asyncio
import re
from typing import Any

from tenacity import AsyncRetrying

from cragline.core.budget import Spend
from cragline.core.chat import ChatReply, ChatRequest
from cragline.core.errors import ModelError, UsageError
from cragline.core.loop import run_sync
from cragline.core.record import digest
from cragline.extending import Annotator
from cragline.graph.prompts import conversation
from cragline.graph.settings import Settings
from cragline.models.chat import ChatModel
from cragline.models.retries import retrying
from cragline.runtime import calls
from cragline.runtime.balance import StandingBudget
from cragline.text.sentences import sentences

#: The longest reply, reasoning aside.
NOTE_TOKENS = 100
#: A small model copies the fences of its prompt.
_TAG = re.compile(r"</?(?:source|question)>")


class NoteWriter(Annotator):
    """The base of the annotators that ask a chat model.

    `model` is given as an agent's is. `timeout` is in seconds, for each attempt.

    `max_tokens` and `max_cost_usd` cap all the calls that this object ever makes: none starts unless its worst case
    fits. `spent` is what they have used. Past the cap an ingestion raises `OutOfBudget`; a failure is a `ModelError`.
    """

    prompt = ""
    concurrency = 4

    def __init__(
        self, model: Any, *, max_tokens: int = 1_000_000, max_cost_usd: float | None = None, timeout: float = 120
    ) -> None:
        self._model = model if isinstance(model, ChatModel) else ChatModel(model)
        if max_cost_usd is not None and self._model.card.price is None:
            raise UsageError(f"The price of {self._model.card.name} is not known; cap max_tokens and not max_cost_usd.")
        self._allowance, self._timeout = StandingBudget(type(self).__name__, max_tokens, max_cost_usd), timeout
        self.version = digest([self._model.card.name, self.prompt])

    @property
    def spent(self) -> Spend:
        """The calls, tokens and money that this annotator has used."""
        return self._allowance.spent

    def ask(self, text: str) -> str:
        """The model's reply, without a last sentence that the limit on its length broke off."""
        cap = NOTE_TOKENS + Settings().reasoning_tokens * self._model.card.reasons
        request = ChatRequest(purpose="annotate", messages=conversation(self.prompt, text), max_output_tokens=cap)
        reply: ChatReply = run_sync(retrying(AsyncRetrying)(self._within_cap, request))
        note = _TAG.sub("", reply.text)
        return note if reply.finish == "stop" else note[: max((start for start, _ in sentences(note)), default=0)]

    async def _within_cap(self, request: ChatRequest) -> ChatReply:
        reply = await self._allowance.within(calls.chat(request, self._model.card), lambda: self._in_time(request))
        if reply.finish == "cut":
            raise ModelError(f"{self._model.card.name} broke off its reply.", code="model_unavailable", retryable=True)
        return reply

    async def _in_time(self, request: ChatRequest) -> ChatReply:
        try:
            return await asyncio.wait_for(self._model.complete(request), self._timeout)
        except TimeoutError as error:
            message = f"{self._model.card.name} wrote no note in {self._timeout:g} seconds; give a longer `timeout`."
            raise ModelError(message, code="model_unavailable", billable=True) from error
