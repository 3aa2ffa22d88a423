"""The chat model of both sides. It knows each question's labels, and says only what its prompt supports."""

import asyncio
import json
import re
import time

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import ensure_config

_SOURCE = re.compile(r'<source n="(\d+)"[^>]*>\n(.*?)\n</source>', re.DOTALL)
_CLAIM = re.compile(r'<claim n="(\d+)">\n(.*?)\n</claim>', re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[^A-Z][.!?])\s+(?=[A-Z])|\n")


class Scripted(BaseChatModel):
    #: The row of queries.jsonl that is being asked.
    row: dict = {}
    #: The purpose and prompt of each call since `expect`.
    calls: list = []
    #: With none, a reply comes in one piece.
    seconds_a_word: float = 0.0
    #: When the last word of each sentence was sent, by `time.perf_counter`.
    sentence_ends: list = []

    @property
    def _llm_type(self):
        return "scripted"

    def expect(self, row):
        self.row, self.calls, self.sentence_ends = row, [], []

    def _generate(self, messages, *_, **__):
        message = AIMessage(" ".join(self._reply(messages)), response_metadata={"finish_reason": "stop"})
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _astream(self, messages, *_, **__):
        reply = self._reply(messages)
        if not self.seconds_a_word:
            yield ChatGenerationChunk(message=AIMessageChunk(" ".join(reply)))
        for number, sentence in enumerate(reply if self.seconds_a_word else ()):
            for word in re.findall(r"\s*\S+", " " * bool(number) + sentence):
                await asyncio.sleep(self.seconds_a_word)
                sent = time.perf_counter()
                yield ChatGenerationChunk(message=AIMessageChunk(word))
            self.sentence_ends.append(sent)
        yield ChatGenerationChunk(message=AIMessageChunk("", response_metadata={"finish_reason": "stop"}))

    def _reply(self, messages):
        purpose, prompt = ensure_config()["metadata"]["purpose"], "\n\n".join(one.text for one in messages)
        self.calls.append((purpose, prompt))
        said = answer(self.row["metadata"], _SOURCE.findall(prompt))
        return {
            "generate": said or ["I don't know."],
            "grade": [json.dumps({"answerable": bool(said)})],
            "judge": [json.dumps({"supported": bool(said)})],
            "rewrite": [json.dumps({"queries": [self.row["text"]]})],
            "verify": [json.dumps({"claims": rulings(prompt, said)})] if purpose == "verify" else [],
            "repair": ["I don't know."],
        }[purpose]


def answer(labels, sources):
    """For a long answer, those of the annotator's sentences whose evidence is shown. For a span, its sentence."""
    if labels.get("answer_style") == "long":
        shown = ((one, _holder(_nearest(one, labels["evidence"]), sources)) for one in _sentences(labels["answers"][0]))
        return [_cited(sentence, n) for sentence, n in shown if n]
    holding = ((one, n) for n, text in sources for one in _sentences(text) if any(a in one for a in labels["answers"]))
    return [_cited(sentence, n) for sentence, n in holding][:1]


def rulings(prompt, said):
    """The script's own sentences are supported, by the sources' nearest ones. Any other must be a quotation."""
    sources = [sentence for _, text in _SOURCE.findall(prompt) for sentence in _sentences(text)]
    own = {tuple(_words(sentence)[:-1]) for sentence in said}
    return [
        {
            "n": int(n),
            "kind": "fact",
            "quotes": [_nearest(claim, sources) if tuple(_words(claim)) in own else claim],
            "supported": tuple(_words(claim)) in own or claim in prompt.partition("<claim")[0],
        }
        for n, claim in _CLAIM.findall(prompt)
    ]


def _sentences(text):
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def _words(text):
    return re.findall(r"\w+", text.lower())


def _nearest(sentence, evidence):
    return max(evidence, key=lambda one: len(set(_words(one)) & set(_words(sentence))))


def _holder(sentence, sources):
    return next((n for n, text in sources if " ".join(_words(sentence)) in " ".join(_words(text))), None)


def _cited(sentence, n):
    return f"{sentence.rstrip('. ')} [{n}]."
