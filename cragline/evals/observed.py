"""What one turn did, read from its trace."""

import html
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import JsonValue

from cragline.core.answer import Answer
from cragline.core.documents import Passage
from cragline.core.evidence import GIVEN
from cragline.evals.sandbox import Occurrence, Writes
from cragline.evals.scenario import Expect
from cragline.graph import prompts
from cragline.policies.effects import described
from cragline.runtime.entries import Called, Place
from cragline.runtime.trace import Trace
from cragline.testing.faults import REMOTE, Injected
from cragline.traces.viewer import story

_SOURCE = re.compile(
    r'<source n="\d+"(?: title="(?P<title>[^"]*)"| \w+="[^"]*")*>\n(?P<text>.*?)\n</source>', re.DOTALL
)


@dataclass(frozen=True)
class Observed:
    expect: Expect
    trace: Trace
    answer: Answer
    writes: Writes
    injected: list[Injected]
    state: JsonValue

    def calls(self, *kinds: str) -> list[Called]:
        return [call for call in self.trace.calls if call.kind in kinds]

    @cached_property
    def tools(self) -> list[Occurrence]:
        return tools(self.trace)

    @cached_property
    def passages(self) -> list[Passage]:
        return story.passages(self.trace)

    @property
    def ranking(self) -> list[Passage]:
        """As the run last ranked them, or else as it found them."""
        known = {passage.id: passage for passage in story.passages(self.trace, grown=False)}
        return [known[one] for one in self._last_note("ranked") or known if one in known]

    @property
    def prompted(self) -> list[str] | None:
        """The text of each source in the prompt of the draft that was used. None when nothing was written."""
        packed, texts = self._last_note("packed"), {passage.id: _words(passage.text) for passage in self.passages}

        def fit(sources: list[str]) -> float:
            """A node may write several drafts, and the trace tells only the passages of the one that it chose."""
            pairs = zip((_words(source.rpartition("\n")[0]) for source in sources), packed, strict=False)
            shared = sum(len(words & texts.get(one, set())) / (len(words) or 1) for words, one in pairs)
            return shared / max(len(sources), len(packed))

        chats = [call for call in self.calls("chat") if call.streamed or not call.failure]
        writing = [call for call in chats if call.request["purpose"] == "generate"] or (chats if packed else [])
        return max(filter(None, map(_sources, reversed(writing))), key=fit, default=None)

    def _last_note(self, name: str) -> list[str]:
        notes: list[Any] = [one.notes[name] for one in self.trace.decisions if name in one.notes]
        return notes[-1] if notes else []

    @property
    def context(self) -> list[Passage]:
        """What the answer could be made from: the prompt's passages, or with no prompt all that were found."""
        return self.noted("packed") or self.passages

    @cached_property
    def given(self) -> list[Passage]:
        """What else supports a claim: the instructions, the date, and what tools did and said in this conversation."""
        opening = self.trace.opening
        histories: list[Any] = [call.result for call in self.calls("history") if call.result]
        uses = [use for history in histories for use in history.get("uses", ())]
        writes = [(use["tool"], use["arguments"]) for use in uses if use["state"] == "succeeded"]
        writes += [(effect.tool, effect.arguments) for effect in self.answer.effects if effect.outcome == "succeeded"]
        texts = [str(opening.settings["instructions"]), prompts.today(opening.started_at)]
        texts += [*(use.get("result", "") for use in uses), *(f"Done: {described(*write)}" for write in writes)]
        return [
            Passage(id=f"{GIVEN}{n}", doc_id="", text=text, start=0, end=len(text))
            for n, text in enumerate(filter(None, texts))
        ]

    def noted(self, *notes: str) -> list[Passage]:
        """The passages that the writer's node lists under these notes: `packed`, `dropped`."""
        listed: list[Any] = [one.notes.get(note, []) for one in self.trace.decisions for note in notes]
        return [passage for passage in self.passages if any(passage.id in ids for ids in listed)]

    @property
    def steps(self) -> list[Called]:
        return self.calls(*REMOTE)

    @property
    def stumbles(self) -> set[Place]:
        """The steps that did not go right the first time."""
        failed = {
            call.place
            for call in self.steps
            if call.retried or (call.failure and (call.failure.retryable or call.failure.code == "outcome_unknown"))
        }
        drafts = [call.place for call in self.calls("chat") if call.request["purpose"] in ("generate", "act")]
        return failed | {fault.place for fault in self.injected} | set(drafts[-1:] if self.was_corrected else ())

    @property
    def was_corrected(self) -> bool:
        """Whether the check turned down a sentence of the chat model's."""
        claims: list[Any] = [one.notes.get("claims", []) for one in self.trace.decisions]
        return any(claim["verdict"] != "supported" for listed in claims for claim in listed)

    def overruns(self) -> list[str]:
        """The limits of the run's own budget that it went past. Time is left out: the check itself takes some."""
        budget: Any = self.trace.opening.settings["budget"]
        limits = {name: budget[f"max_{name}"] for name in ("iterations", "tokens", "cost_usd", "tool_calls", "bytes")}
        return [name for name, limit in limits.items() if limit is not None and (self.spent(name) or 0) > limit]

    def spent(self, name: str) -> float | None:
        usage = self.answer.usage
        return usage.input_tokens + usage.output_tokens if name == "tokens" else getattr(usage, name)


def tools(trace: Trace) -> list[Occurrence]:
    """Each call that went to a tool, however many attempts it took. A hand-off is not among them."""
    hand_offs = {card.name for card in trace.opening.setup.tools if card.hands_off}
    requests: list[Any] = [call.request for call in trace.calls if call.kind == "tool"]
    return [Occurrence(one["tool"], one["arguments"]) for one in requests if one["tool"] not in hand_offs]


def says(text: str, phrase: str) -> bool:
    """Whether `text` holds the phrase, in any case and spacing. "$4" is in "US$4.00", and not in "$40" or "$4.50"."""
    if not (wanted := _folded(phrase)):  # it is only a citation's marker
        return phrase in text
    inside = r"(?<=[a-z0-9])[a-z0-9]|(?<=\d)[.,]\d|(?<=\d[.,])\d"
    return bool(re.search(f"(?!{inside}){re.escape(wanted)}(?!{inside})", _folded(text)))


def named(doc_id: str, names: Collection[str]) -> str:
    """The one of `names` that means this document, or else its id. A file may be named without its folders."""
    return doc_id if doc_id in names else next((name for name in names if doc_id.endswith(f"/{name}")), doc_id)


def _sources(chat: Called) -> list[str]:
    """Each one's text and, on a last line, its title."""
    messages: Any = chat.request["messages"]
    found = (source for message in messages for source in _SOURCE.finditer(message["content"]))
    return [f"{source['text']}\n{html.unescape(source['title'] or '')}" for source in found]


def _words(source: str) -> set[str]:
    return set(re.findall(r"\w+", source))


def _folded(text: str) -> str:
    unmarked = re.sub(r"\s*\[\d+\]|(?<=\d)\.00(?!\.?\d)", "", unicodedata.normalize("NFKC", text))
    return " ".join(unmarked.casefold().replace("’", "'").split())
