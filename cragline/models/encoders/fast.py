"""Models that fastembed runs: those of its catalogue, and folders of ONNX."""

import json
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cragline.core.errors import ModelLoadError
from cragline.models.encoders import runtime, settings
from cragline.models.encoders.embedder import checked_vectors
from cragline.models.encoders.runtime import Floats, across_cores
from cragline.models.encoders.sources import PINNED, Folder, Repository, Source, source_of
from cragline.models.encoders.vocabulary import Vocabulary, windows
from cragline.text.language import is_english

_loaded: dict[tuple[str, Source], Any] = {}
_loading = threading.Lock()
#: fastembed takes no new models of these kinds, so a folder is run as if it were this one.
_LAID_OUT_LIKE = {"late": "colbert-ir/colbertv2.0", "sparse": "prithivida/Splade_PP_en_v1"}


def serves(source: Source, role: str) -> bool:
    if isinstance(source, Folder):
        return not (source.path / "model.safetensors").exists() and _onnx_file(source.path) is not None
    return source.id not in PINNED and source.name in _catalogue(role)


class _Fast:
    role: str

    def __init__(self, source: Source) -> None:
        self._source = source
        self.name = source.name
        about = f"{self.name} {_catalogue(self.role).get(self.name, {}).get('description', '')}".lower()
        self.multilingual = "multi" in about or not any(word in about for word in ("english", "ms-marco", "-en"))

    def reads(self, text: str) -> bool:
        return self.multilingual or is_english(text)

    def count_tokens(self, text: str) -> int:
        return len(self._vocabulary.encode(text))

    def warm(self) -> None:
        self._model  # noqa: B018

    @cached_property
    def _model(self) -> Any:
        with _loading:
            if (self.role, self._source) not in _loaded:
                _loaded[self.role, self._source] = self._load()
            return _loaded[self.role, self._source]

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        """A tokenizer of our own, because fastembed's stops counting at its limit."""
        return Vocabulary(Path(self._model.model._model_dir) / "tokenizer.json")

    @property
    def _limit(self) -> int:
        return min(int(self._model.model.tokenizer.truncation["max_length"]), 512)

    def _parts(self, text: str, room: int, overlap: int = 0) -> list[str]:
        """fastembed would silently drop whatever is past its limit."""
        at = self._vocabulary.encode(text).offsets
        return [text[at[p.start][0] : at[p.stop - 1][1]] for p in windows(len(at), room, overlap)] if at else [""]

    def _load(self) -> Any:
        cache = settings.cache_folder() / "fastembed"
        options = {"cache_dir": str(cache), "threads": 1, "providers": runtime.providers()}
        try:
            if isinstance(self._source, Folder):
                known_as = _LAID_OUT_LIKE.get(self.role) or _register(self._source.path, self.role)
                return _runner(self.role)(known_as, specific_model_path=self.name, **options)
            _require_files(_catalogue(self.role)[self.name], cache)
            return _runner(self.role)(self.name, **options)
        except ModelLoadError:
            raise
        except Exception as error:
            raise ModelLoadError(f"fastembed cannot load {self.name} ({error}); fetch the model again.") from error


class FastEmbedder(_Fast):
    role = "embedder"

    @property
    def dimensions(self) -> int:
        return int(self._model.embedding_size)

    @property
    def window(self) -> int:
        return self._limit - self._vocabulary.overhead(1)

    def embed_passages(self, texts: Sequence[str]) -> Floats:
        if not texts:
            return np.zeros((0, self.dimensions), np.float32)
        rows = across_cores(lambda text: self._mean(self._model.passage_embed, text), texts, can_wait=True)
        return checked_vectors(self.name, rows, len(texts))

    def embed_query(self, text: str) -> Floats:
        return np.asarray(checked_vectors(self.name, [self._mean(self._model.query_embed, text)], 1)[0])

    def _mean(self, embed: Any, text: str) -> Any:
        return np.mean(list(embed(self._parts(text, self.window), batch_size=1)), axis=0)


class FastReranker(_Fast):
    role = "reranker"

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        room = self._limit - self._vocabulary.overhead(2) - min(len(self._vocabulary.encode(query)), self._limit // 2)
        rerank = self._model.rerank
        return across_cores(lambda text: float(max(rerank(query, self._parts(text, room, 64), batch_size=1))), texts)


class FastVectors(_Fast):
    """`role` is `late`, for a vector for each token, or `sparse`, for a weight for each word of a vocabulary."""

    def __init__(self, role: str, model: str | Path) -> None:
        self.role, source = role, source_of(model)
        known = [name for name, entry in _catalogue(role).items() if not entry.get("requires_idf")]
        if not ((source.path / "model.onnx").exists() if isinstance(source, Folder) else source.name in known):
            raise ModelLoadError(f"{source.name} is no folder with a model.onnx, nor one of {', '.join(known)}.")
        super().__init__(source)

    def of_query(self, text: str) -> Any:
        return next(iter(self._model.query_embed(text)))

    def of_passage(self, text: str) -> list[Any]:
        """One output for each window."""
        parts = self._parts(text, self._limit - self._vocabulary.overhead(1), 64)
        return list(self._model.passage_embed(parts, batch_size=1))


def _runner(role: str) -> Any:
    runtime.onnxruntime()  # first, so that its telemetry is off
    from fastembed import LateInteractionTextEmbedding, SparseTextEmbedding, TextEmbedding
    from fastembed.rerank.cross_encoder import TextCrossEncoder

    return {
        "embedder": TextEmbedding,
        "reranker": TextCrossEncoder,
        "late": LateInteractionTextEmbedding,
        "sparse": SparseTextEmbedding,
    }[role]


def _catalogue(role: str) -> dict[str, Any]:
    return {entry["model"]: entry for entry in _runner(role).list_supported_models()}


def _onnx_file(folder: Path) -> str | None:
    return next((name for name in ("onnx/model.onnx", "model.onnx") if (folder / name).exists()), None)


def _require_files(entry: dict[str, Any], cache: Path) -> None:
    """Without a network, fastembed would retry for a long time before it said so."""
    from huggingface_hub import try_to_load_from_cache

    from cragline.models.encoders.download import require_reachable

    repository = entry["sources"]["hf"]
    if repository and not try_to_load_from_cache(repository, entry["model_file"], cache_dir=cache):
        require_reachable(Repository(repository, "main"))


def _register(folder: Path, role: str) -> str:
    from fastembed.common.model_description import ModelSource, PoolingType

    if str(folder) in _catalogue(role):
        return str(folder)
    described: dict[str, object] = {"sources": ModelSource(hf=folder.name), "model_file": _onnx_file(folder)}
    if role == "embedder":
        pooling = folder / "1_Pooling" / "config.json"
        first = pooling.exists() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")
        size = json.loads((folder / "config.json").read_bytes())["hidden_size"]
        described |= {"pooling": PoolingType.CLS if first else PoolingType.MEAN, "normalization": True, "dim": size}
    _runner(role).add_custom_model(str(folder), **described)
    return str(folder)
