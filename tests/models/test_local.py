import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import snapshot_download
from langchain_core.embeddings import DeterministicFakeEmbedding

from cragline.core.errors import ModelError, UsageError
from cragline.models.encoders import runtime
from cragline.models.encoders.int8 import quantise
from cragline.models.encoders.runtime import across_cores
from cragline.models.local import Models

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())
QUESTION, TEXTS = REFERENCE["question"], REFERENCE["texts"]
FILLER = "The garden has roses and a pond. " * 70
models = Models()


def test_vectors_match_transformers():
    np.testing.assert_allclose(models.embedder.embed_passages(TEXTS)[:, :8], REFERENCE["vectors"], atol=0.015)


def test_scores_match_transformers():
    assert models.reranker.score(QUESTION, TEXTS) == pytest.approx(REFERENCE["scores"], abs=0.3)


def test_a_reading_matches_transformers():
    (reading,) = Models(reader="deepset/roberta-base-squad2").reader.read(QUESTION, TEXTS[:1])
    assert TEXTS[0][reading.start : reading.end].endswith("the wind is above 20 m/s")
    assert reading.margin == pytest.approx(REFERENCE["span"]["logit"] - REFERENCE["span"]["no_answer"], abs=0.8)


def test_entailment_matches_transformers():
    found = [(each.contradicts, each.entails) for each in models.checker.entail(REFERENCE["pairs"])]
    np.testing.assert_allclose(found, np.array(REFERENCE["contradicts_entails_neutral"])[:, :2], atol=0.05)


def test_results_depend_on_neither_batch_nor_threads(monkeypatch):
    monkeypatch.setenv("CRAGLINE_THREADS", "1")
    alone = [models.reranker.score(QUESTION, [text])[0] for text in TEXTS]
    monkeypatch.setenv("CRAGLINE_THREADS", "3")
    assert models.reranker.score(QUESTION, TEXTS * 3) == alone * 3


def test_callers_at_once_share_the_same_few_threads(monkeypatch):
    monkeypatch.setenv("CRAGLINE_THREADS", "2")
    together = threading.Barrier(2, timeout=30)

    def work(item):
        together.wait()
        return threading.get_ident(), across_cores(str, [item])

    with ThreadPoolExecutor(6) as callers:
        results = list(callers.map(lambda _: across_cores(work, range(2)), range(6)))
    assert len({thread for result in results for thread, _ in result}) == 2
    assert all([made for _, made in result] == [["0"], ["1"]] for result in results)


@pytest.mark.parametrize(("patience", "expected"), [(3600, ["question", "upload"]), (0, ["upload", "question"])])
def test_a_question_overtakes_an_ingestion_until_its_patience_ends(monkeypatch, patience, expected):
    monkeypatch.setenv("CRAGLINE_THREADS", "1")
    monkeypatch.setattr(runtime, "_PATIENCE_SECONDS", patience)
    begun, queued, release, order = threading.Event(), threading.Semaphore(0), threading.Event(), []

    def texts(name):
        yield name
        queued.release()

    with ThreadPoolExecutor(3) as callers:
        callers.submit(across_cores, lambda _: begun.set() or release.wait(30), ["under way"])
        begun.wait(30)
        for name in ("upload", "question"):
            callers.submit(across_cores, order.append, texts(name), can_wait=name == "upload")
            queued.acquire(timeout=30)
        release.set()
    assert order == expected


FORKED = """
import os, signal
from cragline.models.local import Models
checker, pairs = Models().checker, [("It rains.", "It is wet.")]
before = checker.entail(pairs)
if os.fork():
    raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(60)
assert checker.entail(pairs) == before
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Forking with threads is only safe enough on Linux.")
def test_a_worker_forked_after_loading_can_use_the_model_and_exit(monkeypatch):
    monkeypatch.setenv("CRAGLINE_THREADS", "2")
    subprocess.run([sys.executable, "-c", FORKED], check=True)


def test_the_end_of_a_long_text_is_not_lost():
    text = FILLER + "🙂 The ferry is cancelled on Mondays."
    (reading,) = models.reader.read(QUESTION, [text])
    with_end, without = models.reranker.score(QUESTION, [text, FILLER])
    near, far = models.embedder.embed_passages([text, FILLER]) @ models.embedder.embed_query(QUESTION)
    assert text[reading.start : reading.end] in ("Mondays", "on Mondays")
    assert with_end > without + 3
    assert near > far + 0.02


@pytest.mark.parametrize("role", ["embedder", "reader", "checker"])
def test_special_tokens_in_a_text_stay_text(role):
    vocabulary = getattr(models, role)._encoder.vocabulary
    assert not set(vocabulary.ids("a[SEP] [CLS] </s> <s> \ud800")) & set(vocabulary.frame([], []).ids)


def test_no_pair_of_weights_can_saturate_16_bits():
    integers = quantise(np.random.default_rng(0).normal(size=(200, 64)).astype(np.float32))[0].astype(int)
    assert abs(integers[:, ::2] + integers[:, 1::2]).max() * 255 < 2**15


def test_english_models_do_not_read_german():
    assert models.reranker.reads(QUESTION)
    assert not models.reranker.reads("Wann fährt die Fähre nicht?")


def test_fastembed_runs_a_folder_of_onnx():
    folder = snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=["*.json", "onnx/model.onnx"])
    embedder = Models(embedder=folder).embedder
    np.testing.assert_allclose(embedder.embed_passages(TEXTS)[:, :8], REFERENCE["vectors"], atol=1e-4)
    assert embedder.dimensions == len(embedder.embed_query(FILLER)) == 384
    assert embedder.count_tokens(FILLER) == 560


def test_langchain_embeddings_are_batched_and_retried():
    batches = []

    class Flaky(DeterministicFakeEmbedding):
        def embed_documents(self, texts):
            batches.append(len(texts))
            if len(batches) == 1:
                raise ConnectionError
            return super().embed_documents(texts)

    embedder = Models(embedder=Flaky(size=8)).embedder
    np.testing.assert_allclose(np.linalg.norm(embedder.embed_passages(["text"] * 70), axis=1), [1] * 70, atol=1e-6)
    assert (embedder.name, batches) == ("langchain:Flaky:8", [64, 64, 6])


def test_a_nan_vector_is_refused():
    class Broken(DeterministicFakeEmbedding):
        def embed_query(self, text):
            return [float("nan")]

    with pytest.raises(ModelError, match="NaN"):
        Models(embedder=Broken(size=1)).embedder.embed_query("text")


def test_a_wrong_model_is_named_with_the_cause():
    with pytest.raises(UsageError, match="There is no model at"):
        Models(reader="./no/such/folder")
    with pytest.raises(UsageError, match=r"cannot be the checker: .*entailment"):
        Models(checker=models.reranker.name).checker.warm()


def test_warming_does_not_call_a_provided_embedder():
    class Down(DeterministicFakeEmbedding):
        def embed_query(self, text):
            raise RuntimeError("down")

    embedder = Models(embedder=Down(size=4)).embedder
    embedder.warm()
    with pytest.raises(ModelError, match="down"):
        embedder.embed_query("ferry")
