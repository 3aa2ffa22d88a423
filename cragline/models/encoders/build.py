"""Builds a published model into a folder that loads quickly."""

from pathlib import Path

from safetensors import SafetensorError

from cragline.core.errors import ModelLoadError
from cragline.models.encoders import exported, progress
from cragline.models.encoders.card import CARD, Card, Role
from cragline.models.encoders.checkpoint import Checkpoint, Unsupported, is_multilingual
from cragline.models.encoders.download import download
from cragline.models.encoders.precision import write_graph
from cragline.models.encoders.sources import Folder, Source
from cragline.models.encoders.transformer import Head
from cragline.models.encoders.vocabulary import write_tokenizer

_DAMAGE = (ValueError, KeyError, TypeError, FileNotFoundError, SafetensorError)


def build(source: Source, role: Role, folder: Path) -> None:
    try:
        if isinstance(source, Folder):
            return _build(source.name, source.path, role, folder)
        published = download(source)
        try:
            return _build(source.name, published, role, folder)
        except _DAMAGE:
            return _build(source.name, download(source, afresh=True), role, folder)
    except ModelLoadError:
        raise
    except Unsupported as error:
        raise ModelLoadError(f"{source.name} cannot be the {role}: {error}; name another model.") from error
    except _DAMAGE as error:
        raise ModelLoadError(f"{source.name} has a missing or damaged file ({error}); copy the model again.") from error


def _build(name: str, published: Path, role: Role, folder: Path) -> None:
    if not (published / "model.safetensors").exists() and (graph := exported.graph_in(published)):
        if role != "checker":
            raise Unsupported("it has an ONNX file and no model.safetensors")
        exported.adopt(published, graph, folder, name)
        return
    checkpoint = Checkpoint(published)
    card, head = _describe(name, checkpoint, role), _head(checkpoint, role)
    progress.note(f"Preparing {name} for this machine, once")
    write_tokenizer(checkpoint, folder)
    card = card.replace(**write_graph(checkpoint, role, head, folder))
    (folder / CARD).write_text(card.model_dump_json())


def _describe(name: str, checkpoint: Checkpoint, role: Role) -> Card:
    multilingual = is_multilingual(name, checkpoint.config)
    card = Card(window=min(checkpoint.positions, 512), outputs=2, multilingual=multilingual)
    if role == "embedder":
        return _describe_embedder(name, checkpoint, card)
    if role == "reader":
        return card.replace(window=min(card.window, 384))  # the length that SQuAD models are trained on
    named = checkpoint.config.get("id2label") or {"0": "label_0", "1": "label_1"}
    labels = tuple(named[number].lower() for number in sorted(named, key=int))
    if role == "checker" and not any(label.startswith("entail") for label in labels):
        raise Unsupported("none of the labels in its config.json is 'entailment'")
    if role == "reranker" and len(labels) > 2:
        raise Unsupported(f"it gives {len(labels)} classes, not a relevance score")
    return card.replace(outputs=len(labels), labels=labels)


def _describe_embedder(name: str, checkpoint: Checkpoint, card: Card) -> Card:
    prompts = checkpoint.settings("config_sentence_transformers.json").get("prompts") or {}
    if not any(prompts.values()) and "e5" in Path(name).name.lower().split("-"):  # E5 states its prefixes only in prose
        prompts = {"query": "query: ", "passage": "passage: "}
    trained = checkpoint.settings("sentence_bert_config.json").get("max_seq_length") or card.window
    return card.replace(
        window=min(trained, checkpoint.positions),
        outputs=checkpoint.config["hidden_size"],
        query_prefix=prompts.get("query", ""),
        passage_prefix=prompts.get("passage") or prompts.get("document", ""),
    )


def _head(checkpoint: Checkpoint, role: Role) -> Head:
    if role != "embedder":
        return "spans" if role == "reader" else "classes"
    for module in checkpoint.settings("modules.json"):
        if (kind := module["type"].rpartition(".")[2]) not in ("Transformer", "Pooling", "Normalize"):
            raise Unsupported(f"it ends in a {kind} module, which is not built")
    pooling = checkpoint.settings("1_Pooling/config.json")
    modes = [key.removeprefix("pooling_mode_") for key, on in pooling.items() if on is True and "_mode_" in key]
    match modes or [pooling.get("pooling_mode", "mean")]:
        case ["mean" | "mean_tokens" | "mean_sqrt_len_tokens"]:
            return "mean"
        case ["cls" | "cls_token"]:
            return "first"
        case other:
            raise Unsupported(f"it pools by {' and '.join(other)}, and only the mean or the first token is built")
