"""A model as its makers publish it: a folder of JSON settings, a vocabulary and safetensors weights."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from cragline.models.encoders.runtime import Floats

_FAMILIES = ("bert", "roberta", "xlm-roberta", "deberta-v2")
#: English vocabularies reach 128,100 pieces, in DeBERTa-v3. Multilingual BERT's is smaller, so it is told by name.
_MULTILINGUAL_VOCABULARY = 200_000


class Unsupported(Exception):
    """The files are whole, but not of a kind that can be built. The message completes "cannot be used: ..."."""


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
        self.family = self.config.get("model_type")
        self._check_architecture()
        with self._weights() as weights:
            stored = weights.keys()
        self._keys = {_plain_key(key): key for key in stored}

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def __getitem__(self, key: str) -> Floats:
        if key not in self._keys:
            raise Unsupported(f"it has no weights called {key}, so it was trained for another task")
        with self._weights() as weights:
            stored = weights.get_slice(self._keys[key]).get_dtype()
            if stored not in ("F32", "F16"):
                raise Unsupported(f"its weights are {stored}, not F32 or F16")
            return np.asarray(weights.get_tensor(self._keys[key]), np.float32)

    def settings(self, file: str) -> Any:
        """An optional JSON file of the folder."""
        path = self.folder / file
        return json.loads(path.read_bytes()) if path.exists() else {}

    @property
    def first_position(self) -> int:
        """RoBERTa counts positions from just past its padding token."""
        return int(self.config["pad_token_id"]) + 1 if self.family in ("roberta", "xlm-roberta") else 0

    @property
    def positions(self) -> int:
        return int(self.config["max_position_embeddings"]) - self.first_position

    @contextmanager
    def _weights(self) -> Iterator[Any]:
        with safe_open(self.folder / "model.safetensors", "numpy") as weights:
            yield weights

    def _check_architecture(self) -> None:
        if self.family not in _FAMILIES:
            raise Unsupported(f"its architecture is {self.family}, not one of {', '.join(_FAMILIES)}")
        needed: dict[str, object] = {"hidden_act": "gelu", "position_embedding_type": "absolute"}
        if self.family == "deberta-v2":
            needed |= {"relative_attention": True, "share_att_key": True, "position_biased_input": False}
            needed |= {"conv_kernel_size": 0, "type_vocab_size": 0, "norm_rel_ebd": "layer_norm"}
        for setting, value in needed.items():
            if self.config.get(setting, value) != value:
                raise Unsupported(f"its {setting} is {self.config[setting]}, and only {value} is built")


def is_multilingual(name: str, config: dict[str, Any]) -> bool:
    return config.get("vocab_size", 0) >= _MULTILINGUAL_VOCABULARY or "multilingual" in name.lower()


def _plain_key(key: str) -> str:
    for prefix in ("bert.", "roberta.", "deberta."):
        key = key.removeprefix(prefix)
    return key.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
