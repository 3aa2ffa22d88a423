"""The claims that the checker is fitted and measured on, and a cache of the entailment model's results."""

import json
import random
import re
from pathlib import Path
from typing import NamedTuple

from cragline.checker import Sentence, parse
from cragline.core.documents import Document, Passage
from cragline.core.record import digest
from cragline.core.signals import Entailment
from cragline.knowledge.chunking import chunk
from cragline.knowledge.retrieved import PASSAGE_SIZE
from cragline.models.local import Models
from cragline.text.sentences import sentences

LABELLED = ("wice", "scifact-claims", "expertqa")
CHANGES = ("number", "name", "negation")
CORPORA = ("squad2", "hotpotqa", "mtrag", "scifact", "clapnq")


class Case(NamedTuple):
    id: str
    sentence: Sentence
    evidence: list[Passage]
    supported: bool
    question: str = ""
    before: tuple[Sentence, ...] = ()


class CachedChecker:
    def __init__(self, cache: Path, name: str | None = None):
        self.checker = Models(checker=name).draft_checker
        self.path = cache / f"{digest(self.checker.name)}.jsonl"
        self.known = dict(rows(self.path)) if self.path.exists() else {}

    async def entail(self, pairs):
        for pair in pairs:
            if digest(pair) not in self.known:
                self.known[digest(pair)] = result = self.checker.entail([pair])[0].model_dump()
                with self.path.open("a") as file:
                    print(json.dumps([digest(pair), result]), file=file)
        return [Entailment(**self.known[digest(pair)]) for pair in pairs]


def rows(path):
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def half(items, part):
    """The first half is for fitting, and the second for reporting."""
    middle = len(items) // 2
    return items[:middle] if part == "fit" else items[middle:]


def passage(text, title="", name="evidence"):
    return Passage(id=name, doc_id=name, title=title, text=text, start=0, end=len(text))


def chunked(texts):
    """The texts as passages, cut as those of an application's own retriever are."""
    documents = [Document(id=str(n), text=text) for n, text in enumerate(texts)]
    return [
        Passage(**dict(part), id=f"{document.id}:{part.start}", doc_id=document.id)
        for document in documents
        for part in chunk(document, count_tokens=lambda text: len(text.encode()), window=PASSAGE_SIZE)
    ]


def labelled_sentences(row):
    """Whether each sentence is faithful, by its place. Short ones, and a flawed draft's unmarked ones, do not count."""
    labels, at = {}, 0
    for place, sentence in enumerate(parse(row["draft"], complete=True)):
        start = max(at, row["draft"].find(sentence.text[:15], at))
        end = start + len(sentence.text)
        is_marked = any(span["start"] < end - 1 and start < span["end"] - 1 for span in row["unsupported"])
        if (is_marked or not row["unsupported"]) and len(re.findall(r"\w+", sentence.text)) >= 5:
            labels[place] = not is_marked
        at = max(start + 1, end - 8)
    return labels


def labelled(data, name, part):
    claims = half(rows(data / name / "claims.jsonl"), part)
    return [Case(r["_id"], Sentence(text=r["claim"]), [passage(r["evidence"])], r["supported"]) for r in claims]


def answers(data, name, part):
    """Each claim of each question's first reference answer, with the passages that were judged to answer it."""
    corpus = {row["_id"]: passage(row["text"], row["title"], row["_id"]) for row in rows(data / name / "corpus.jsonl")}
    judged = [line.split("\t") for line in (data / name / "qrels" / "test.tsv").read_text().splitlines()[1:]]
    cases = []
    for row in half([row for row in rows(data / name / "queries.jsonl") if row["metadata"]["answerable"]], part):
        evidence = [corpus[doc] for query, doc, _ in judged if query == row["_id"]]
        draft = parse(row["metadata"]["answers"][0], complete=True)
        cases += [
            Case(row["_id"], sentence, evidence, True, row["text"], tuple(draft[:i]))
            for i, sentence in enumerate(draft)
            if sentence.kind == "claim"
        ]
    return cases


def source_sentences(data, name, part, count):
    """One sentence from each of `count` passages."""
    draw = random.Random(0)
    cases = []
    for row in half(rows(data / name / "corpus.jsonl"), part):
        texts = [row["text"][a:b] for a, b in sentences(row["text"])]
        if texts := [text for text in texts if 8 <= _length(text) <= 60 and text.endswith((".", "。"))]:
            cases.append(
                Case(row["_id"], Sentence(text=draw.choice(texts)), [passage(row["text"], row["title"])], True)
            )
    return draw.sample(cases, min(count, len(cases)))


def _length(text):
    return len(text.split()) + len(re.findall(r"[\u3400-\u9fff]", text)) // 2


_NUMBER = re.compile(r"(?<![\w.,])\d+(?!\w|[.,]\d)|\b(?:two|three|four|five|six|seven|eight|nine|ten)\b", re.ASCII)
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}\b|^[A-Z][a-z]{2,}(?= [A-Z][a-z])")
_NEGATION = re.compile(r" (?:not|never)\b(?! only)|(?:(?<=[sd])|(?<=re|do))n't|(?<=can)not")
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|can|will|must|should)\b(?! not|'| n't)")


def changed(cases, kind):
    """Each case that has a `kind` to change, with one changed.

    Half of the new numbers and names come from the same passage, where looking them up cannot catch them.
    """
    draw = random.Random(1)
    pattern = {"number": _NUMBER, "name": _NAME, "negation": _NEGATION}[kind]
    # A capitalised word that is also written in lower case, such as "The", is not taken for a name.
    common = (
        {word for case in cases for word in re.findall(r"\b[a-z]+\b", case.evidence[0].text)} if kind == "name" else ()
    )

    def find(text):
        return [found for found in pattern.finditer(text) if found[0].lower() not in common]

    anywhere = [found[0] for case in cases for found in find(case.sentence.text)]
    for case in cases:
        text = case.sentence.text
        spots = find(text)
        if kind == "negation" and not spots and (verb := _AUXILIARY.search(text)):
            text = f"{text[: verb.end()]} not{text[verb.end() :]}"
        elif spots:
            spot = draw.choice(spots)
            nearby = [found[0] for found in find(case.evidence[0].text) if found[0] != spot[0]]
            pool = nearby if nearby and draw.random() < 0.5 else [found for found in anywhere if found != spot[0]]
            text = text[: spot.start()] + ("" if kind == "negation" else draw.choice(pool)) + text[spot.end() :]
        if text != case.sentence.text:
            yield case._replace(sentence=case.sentence.replace(text=text), supported=False)


def embellished(cases):
    """Each case with the end of a sentence about something else joined on, as an invented clause would be."""
    draw = random.Random(2)
    for case in cases:
        other = draw.choice([other for other in cases if other.id != case.id])
        ending = " ".join(re.findall(r"\b[a-z]+\b", other.sentence.text)[-draw.randint(4, 8) :])
        text = f"{case.sentence.text.rstrip('. ')}, and {ending}."
        yield case._replace(sentence=case.sentence.replace(text=text), supported=False)
