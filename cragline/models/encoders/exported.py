"""A checker that is published as a ready ONNX file, of any architecture. It is run as it is."""

import json
from pathlib import Path

import onnx

from cragline.models.encoders.card import CARD, Card
from cragline.models.encoders.checkpoint import Unsupported, is_multilingual
from cragline.models.encoders.runtime import FEEDS, Session
from cragline.models.encoders.sources import GRAPHS
from cragline.models.encoders.vocabulary import TOKENIZER, Vocabulary, save_tokenizer


def graph_in(published: Path) -> Path | None:
    """The ONNX file of a folder: the usual one, or else the only one."""
    usual = [published / name for name in GRAPHS if (published / name).exists()]
    found = usual[:1] or list(published.glob("*.onnx"))
    return found[0] if len(found) == 1 else None


def adopt(published: Path, graph: Path, folder: Path, name: str) -> None:
    """Copy the model to `folder` with a card, once it is known to run."""
    for file in ("config.json", TOKENIZER):
        if not (published / file).exists():
            raise Unsupported(f"it has no {file} beside its ONNX file")
    config = json.loads((published / "config.json").read_bytes())
    named = config.get("id2label") or {}
    labels = tuple(named[number].lower() for number in sorted(named, key=int))
    if not any(label.startswith("entail") for label in labels):
        raise Unsupported("none of the labels in its config.json is 'entailment'")
    save_tokenizer(json.loads((published / TOKENIZER).read_bytes()), folder)
    try:
        model = onnx.load(graph)  # with any weights that lie in other files
        if unknown := [given.name for given in model.graph.input if given.name not in FEEDS]:
            raise Unsupported(f"its ONNX file takes an input called {unknown[0]}")
        onnx.save(model, folder / "model.onnx")
        vocabulary = Vocabulary(folder / TOKENIZER)
        probe = vocabulary.frame(vocabulary.ids("It rains."), vocabulary.ids("It is wet."))
        shape = Session(folder / "model.onnx").run(probe.ids, probe.types)[0].shape
    except (Unsupported, OSError):
        raise
    except Exception as error:  # protobuf, onnxruntime and tokenizers share no narrower class
        raise Unsupported(f"its ONNX file does not run ({error})") from error
    if shape != (1, len(labels)):
        raise Unsupported(f"its ONNX file does not give one score for each of its {len(labels)} labels")
    window = min(config.get("max_position_embeddings", 512), 512)
    card = Card(window=window, outputs=len(labels), labels=labels, multilingual=is_multilingual(name, config))
    (folder / CARD).write_text(card.model_dump_json())
