"""A built model in memory, loaded once in a process however many ask for it."""

import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from cragline.models.encoders import cache, settings
from cragline.models.encoders.card import CARD, Card, Role
from cragline.models.encoders.runtime import Floats, Session, across_cores
from cragline.models.encoders.sources import ENGLISH_ONLY, Source
from cragline.models.encoders.vocabulary import TOKENIZER, EncoderInput, Vocabulary
from cragline.text.language import is_english

#: These two are mostly given one text at a time, and have layers large enough to be worth sharing out.
_CORES_A_TEXT = {"reader": 4, "checker": 2}

_loaded: dict[Path, "Encoder"] = {}
_loading: dict[Path, threading.Lock] = {}


class Encoder:
    def __init__(self, folder: Path, threads: int) -> None:
        self.card = Card.model_validate_json((folder / CARD).read_bytes())
        self.vocabulary = Vocabulary(folder / TOKENIZER)
        self._session = Session(folder / "model.onnx", threads)

    def run(self, groups: Sequence[Sequence[EncoderInput]], *, can_wait: bool = False) -> list[list[Floats]]:
        """The output for each input. A group is the windows of one text, and all groups share the cores."""
        inputs = [each for group in groups for each in group]
        outputs = iter(across_cores(lambda one: self._session.run(one.ids, one.types)[0][0], inputs, can_wait=can_wait))
        return [[next(outputs) for _ in group] for group in groups]


def load(source: Source, role: Role) -> Encoder:
    def fill(draft: Path) -> None:
        from cragline.models.encoders.build import build

        build(source, role, draft)

    folder = cache.place(source, role)
    with _loading.setdefault(folder, threading.Lock()):
        if folder not in _loaded:
            cache.ensure(folder, fill)
            _loaded[folder] = Encoder(folder, min(settings.threads(), _CORES_A_TEXT.get(role, 1)))
        return _loaded[folder]


class LocalModel:
    """What the four roles have in common."""

    role: Role

    def __init__(self, source: Source) -> None:
        self._source = source
        self.name = source.name
        #: False for a model that is known, without loading it, to read only English.
        self.multilingual = source.name not in ENGLISH_ONLY

    @cached_property
    def _encoder(self) -> Encoder:
        return load(self._source, self.role)

    def warm(self) -> None:
        """Download, build and load now, instead of on first need."""
        self._encoder  # noqa: B018

    def count_tokens(self, text: str) -> int:
        return len(self._encoder.vocabulary.encode(text))

    def reads(self, text: str) -> bool:
        """Whether the model knows the language of `text`. If not, what it says about that text means nothing."""
        return is_english(text) or (self.multilingual and self._encoder.card.multilingual)
