"""fastembed with the same embedder in fp32, reading the same 256 tokens of a chunk."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from side import THREADS, rates, rows, serve

_NAME = "bench/embedder"
TextEmbedding.add_custom_model(_NAME, PoolingType.MEAN, True, ModelSource(hf=_NAME), 384, "onnx/model.onnx")


def embedder(folder, threads=THREADS):
    return TextEmbedding(_NAME, specific_model_path=folder, threads=threads)


def cut_at(published, folder, tokens):
    """A copy of the model that reads so many tokens, which fastembed takes only from this file."""
    shutil.copytree(published, folder, dirs_exist_ok=True)
    settings = Path(folder, "tokenizer_config.json")
    settings.write_text(json.dumps(json.loads(settings.read_bytes()) | {"max_length": tokens}))


def embed(folder, corpus, count, parts, batch, apart):
    """With `apart`, each core works on its own texts, as with `parallel=0` but with no processes to start."""
    model, workers = embedder(folder, 1 if apart else THREADS), THREADS if apart else 1

    def work(texts):
        with ThreadPoolExecutor(workers) as pool:
            batches = (texts[start : start + batch] for start in range(0, len(texts), batch))
            list(pool.map(lambda some: list(model.embed(some, batch_size=batch)), batches))

    texts = [row["text"] for row in rows(Path(corpus, "chunks.jsonl"))[:count]]
    work(texts[:2])
    return rates(work, texts, parts)


if __name__ == "__main__":
    serve(cut_at, embed)
