"""What the asker has been shown. It only ever grows, and all of it has passed the sentence hook."""

from collections.abc import Callable, Sequence

from cragline.core.answer import Citation
from cragline.core.events import Checked, Event
from cragline.core.evidence import Statement
from cragline.graph.hooking import hooked, without_hooked_quotes
from cragline.policies.citing import Cited, with_citations
from cragline.runtime.entries import Opening
from cragline.runtime.gate import Step


class Showing:
    def __init__(self, opening: Opening, step: Step, emit: Callable[[Event], None]) -> None:
        self._opening, self._step, self._emit = opening, step, emit
        self.released: Sequence[Statement] = ()
        self._text = ""

    async def passed(self, text: str) -> str:
        return (await hooked(self._step, self._opening, "sentence", [text]))[0]

    async def cleared(self, statements: Sequence[Statement]) -> list[Statement]:
        return [one.replace(text=await self.passed(one.text)) for one in statements]

    async def cited(self, cleared: Sequence[Statement]) -> Cited:
        """A quote grows with each sentence. The shorter ones meet the hook now, while the journal is still open."""
        if "sentence" in self._opening.setup.hooks:
            for count in range(len(self.released) + 1, len(cleared)):
                await self._cited(cleared[:count])
        return await self._cited(cleared)

    async def release(self, cleared: Sequence[Statement]) -> None:
        for count in range(len(self.released) + 1, len(cleared) + 1):
            self.released = cleared[:count]
            cited = await self._cited(self.released)
            self.show(cited.text, cited.citations)

    def show(self, text: str, citations: tuple[Citation, ...]) -> None:
        assert text.startswith(self._text), "released text is never taken back"
        if more := text.removeprefix(self._text):
            self._text = text
            self._emit(Checked(text=more, citations=citations))

    async def _cited(self, cleared: Sequence[Statement]) -> Cited:
        cited = with_citations(cleared)
        return cited._replace(citations=await without_hooked_quotes(self._step, self._opening, cited.citations))
