"""Turns text into a model's input, in windows where it is too long."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tokenizers import Encoding, Tokenizer, models, normalizers, pre_tokenizers, processors

from cragline.models.encoders.checkpoint import Checkpoint, Unsupported

TOKENIZER = "tokenizer.json"

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class EncoderInput(NamedTuple):
    ids: list[int]
    types: list[int]
    #: Where the last of the framed texts begins.
    start: int


class Vocabulary:
    def __init__(self, path: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(path))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a document is text, not the end of it
        self._frames = {1: _frame(self._tokenizer.encode("a")), 2: _frame(self._tokenizer.encode("a", "a"))}

    def encode(self, text: str) -> Encoding:
        return self._tokenizer.encode(_LONE_SURROGATE.sub("\ufffd", text), add_special_tokens=False)

    def ids(self, text: str) -> list[int]:
        return list(self.encode(text).ids)

    def overhead(self, texts: int) -> int:
        """How many special tokens go round so many texts."""
        return len(self._frames[texts]) - texts

    def frame(self, *texts: Sequence[int]) -> EncoderInput:
        ids: list[int] = []
        types: list[int] = []
        start = 0
        for text, token, kind in self._frames[len(texts)]:
            if text is not None:
                start = len(ids)
            part = [token] if text is None else texts[text]
            ids += part
            types += [kind] * len(part)
        return EncoderInput(ids, types, start)


def windows(length: int, room: int, overlap: int = 0) -> list[slice]:
    """The fewest stretches of at most `room` tokens that cover `length`, all about as long."""
    overlap = min(overlap, room // 2)
    count = max(1, -(-(length - overlap) // (room - overlap)))
    edges = [max(length - overlap, 0) * number // count for number in range(count + 1)]
    return [slice(edges[number], min(edges[number + 1] + overlap, length)) for number in range(count)]


def shortened(ids: list[int], room: int) -> list[int]:
    """A question that is too long keeps both ends, since people ask either before or after they explain."""
    return ids if len(ids) <= room else ids[: room // 2] + ids[room // 2 - room :]


def _frame(sample: Encoding) -> list[tuple[int | None, int, int]]:
    """Each special token of `sample`, and one slot for each of its texts."""
    slots = list(zip(sample.sequence_ids, sample.ids, sample.type_ids, strict=True))
    return [slot for at, slot in enumerate(slots) if slot[0] is None or at == 0 or slots[at - 1][0] != slot[0]]


def write_tokenizer(checkpoint: Checkpoint, folder: Path) -> None:
    save_tokenizer(checkpoint.settings(TOKENIZER) or json.loads(_from_word_lists(checkpoint).to_str()), folder)


def save_tokenizer(spec: dict[str, Any], folder: Path) -> None:
    if spec["model"].get("type") == "Unigram":
        # Special tokens are also pieces of such a vocabulary, and the likeliest of all.
        special = {token["content"] for token in spec["added_tokens"] if token["special"]}
        for piece in spec["model"]["vocab"]:
            piece[1] = -1000.0 if piece[0] in special else piece[1]
    (folder / TOKENIZER).write_text(json.dumps(spec, ensure_ascii=False), encoding="utf-8")


def _from_word_lists(checkpoint: Checkpoint) -> Tokenizer:
    """Older repositories have no tokenizer.json."""
    folder, settings = checkpoint.folder, checkpoint.settings("tokenizer_config.json")
    if (folder / "merges.txt").exists():
        tokenizer = Tokenizer(models.BPE.from_file(str(folder / "vocab.json"), str(folder / "merges.txt")))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=settings.get("add_prefix_space", False))
        last, first = ((token, tokenizer.get_vocab()[token]) for token in ("</s>", "<s>"))
        tokenizer.post_processor = processors.RobertaProcessing(last, first, add_prefix_space=False)
    elif (folder / "vocab.txt").exists():
        tokenizer = Tokenizer(models.WordPiece.from_file(str(folder / "vocab.txt")))
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=settings.get("do_lower_case", True))
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        last, first = ((token, tokenizer.get_vocab()[token]) for token in ("[SEP]", "[CLS]"))
        tokenizer.post_processor = processors.BertProcessing(last, first)
    else:
        raise Unsupported("it has no tokenizer.json, vocab.txt or merges.txt")
    return tokenizer
