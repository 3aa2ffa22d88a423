"""Where a model comes from: a folder, or a revision of a repository on Hugging Face."""

import re
from dataclasses import dataclass
from pathlib import Path

from cragline.core.errors import ModelLoadError

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
READER = "deepset/tinyroberta-squad2"
#: Twice as deep. The default reader was distilled from it, and gives logits on the same scale.
LARGER_READER = "deepset/roberta-base-squad2"
CHECKER = "cross-encoder/nli-deberta-v3-xsmall"
DRAFT_CHECKER = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
MULTILINGUAL_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_RERANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
MULTILINGUAL_CHECKER = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"

#: The revisions that were tested, which are what these names mean when no other is given.
PINNED = {
    EMBEDDER: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    RERANKER: "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    READER: "12b287c9df677e28b07f0a023850dba68c997dbf",
    LARGER_READER: "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4",
    CHECKER: "a150876415327c80daeff35ca6f68f5ed8cf5c24",
    DRAFT_CHECKER: "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8",
    MULTILINGUAL_EMBEDDER: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    MULTILINGUAL_RERANKER: "1427fd652930e4ba29e8149678df786c240d8825",
    MULTILINGUAL_CHECKER: "8adb042d524ecd5c26d3e3ba0e3fbcf7e2d0864c",
    "intfloat/e5-small-v2": "ffb93f3bd4047442299a41ebb6fa998a38507c52",
    "cross-encoder/nli-deberta-v3-small": "fa2804872c3b4bd748f38c0185cc85775361e735",
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli": "6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
}
ENGLISH_ONLY = PINNED.keys() - {MULTILINGUAL_EMBEDDER, MULTILINGUAL_RERANKER, MULTILINGUAL_CHECKER}

#: Where a model that is published for ONNX has its file, in the order of choice.
GRAPHS = ("model.onnx", "onnx/model.onnx")

_REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w./-]+))?", re.ASCII)


@dataclass(frozen=True)
class Repository:
    id: str
    revision: str

    @property
    def name(self) -> str:
        return self.id if self.revision == PINNED.get(self.id, "main") else f"{self.id}@{self.revision}"

    def fingerprint(self) -> object:
        return [self.id, self.revision]


@dataclass(frozen=True)
class Folder:
    path: Path

    @property
    def name(self) -> str:
        return str(self.path)

    def fingerprint(self) -> object:
        """Changes when the model in the folder is replaced."""
        patterns = ("*", "*/*.json") if (self.path / "model.safetensors").exists() else ("*", "*/*.json", "onnx/*")
        files = sorted(path for pattern in patterns for path in self.path.glob(pattern) if path.is_file())
        return [[str(path), path.stat().st_size, path.stat().st_mtime_ns] for path in files]


Source = Repository | Folder


def source_of(model: str | Path) -> Source:
    path = Path(model).expanduser()
    if isinstance(model, str) and (named := _REPOSITORY.fullmatch(model)) and (model in PINNED or not path.is_dir()):
        return Repository(named[1], named[2] or PINNED.get(named[1], "main"))
    if model and path.is_dir():
        return Folder(path.resolve())
    raise ModelLoadError(f"There is no model at {str(model)!r}; give a folder, or a Hugging Face name like {EMBEDDER}.")
