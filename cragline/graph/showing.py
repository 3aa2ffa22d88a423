"""What the asker has been shown. It only ever grows, and all of it has passed the sentence hook."""

from collections.abc import Sequence

from cragline.core.events import Checked
from cragline.core.evidence import Statement
from cragline.graph.hooking import hooked, without_hooked_quotes
from cragline.policies.citing import Cited
from cragline.runtime.entries import Opening
from cragline.runtime.gate import Step


class Showing:
    def __init__(self, opening: Opening, step: Step) -> None:
        self._opening, self._step = opening, step
        self.statements: list[Statement] = []
        self.cited = Cited()
        #: The latest event, which has every citation so far.
        self.last = Checked(text="")

    async def passed(self, text: str) -> str:
        """The text as the sentence hook leaves it."""
        return (await hooked(self._step, self._opening, "sentence", [text]))[0]

    async def cleared(self, statements: Sequence[Statement]) -> list[Statement]:
        return [statement.replace(text=await self.passed(statement.text)) for statement in statements]

    async def add(self, cleared: Statement) -> Checked:
        """Add a statement that has passed the hook, and return the event that shows it."""
        self.statements.append(cleared)
        text = self.cited.add(cleared)
        citations = await without_hooked_quotes(self._step, self._opening, self.cited.citations)
        self.last = Checked(text=text, citations=citations)
        return self.last
