"""Shortened, per-token and sparse vectors."""

import json

import numpy as np
import onnx
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from cragline import Knowledge, Models, Principal, Retriever, UsageError
from cragline.extending import Blocked, Hooks
from cragline.techniques import SPLADE, ColBERT, Matryoshka
from tests.knowledge.stores import FACTS, documents, ids

MINI = Models().embedder.name
WORDS = ["[PAD]", "[Q]", "[D]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "notebook", "laptops", "refunds", "leave", "paid"]


def test_a_shortened_vector_is_the_start_of_the_whole_one_at_unit_length():
    short, start = Matryoshka(MINI, 32), Models().embedder.embed_query("leave")[:32]

    for vector in (short.embed_query("leave"), short.embed_passages(["leave"])[0]):
        np.testing.assert_allclose(vector, start / np.linalg.norm(start), atol=1e-6)
    assert short.embed_passages([]).shape == (0, 32)


def test_a_store_remembers_the_size_and_can_change_it(tmp_path):
    with Knowledge(tmp_path, embedder=Matryoshka(MINI, 128)) as first:
        first.upsert(documents())

    with Knowledge(tmp_path) as reopened:
        assert (reopened.models.embedder.name, reopened.models.embedder.dimensions) == (f"{MINI}:128", 128)
        with pytest.raises(UsageError, match="have 384 numbers"):
            reopened.reindex(embedder=f"{MINI}:385")
        reopened.reindex(embedder=f"{MINI}:64")
        assert ids(reopened.search("notebook computer", k=1, mode="dense", rerank=False)) == ["laptops"]
        assert {finding.status for finding in reopened.check()} == {"ok"}
    with pytest.raises(UsageError, match="L6-v2:64, not"):
        Knowledge(tmp_path, embedder=MINI)


@pytest.mark.parametrize("size", [0, -64, 15, 64.0, "64", True])
def test_a_size_that_makes_no_sense_is_refused(size):
    with pytest.raises(UsageError, match="whole number from 16 up"):
        Matryoshka(MINI, size)


def test_a_hosted_embedder_is_not_shortened_here():
    with pytest.raises(UsageError, match="ask a hosted one for `dimensions`"):
        Matryoshka(DeterministicFakeEmbedding(size=64), 32)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A model that gives each known word an axis of its own, and takes a notebook for laptops."""
    folder, table = tmp_path_factory.mktemp("tiny"), np.eye(len(WORDS), dtype=np.float32)
    table[:7] = -table[0]
    table[WORDS.index("notebook")] = table[WORDS.index("laptops")]
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["out"])],
        "tiny",
        [
            helper.make_tensor_value_info(name, TensorProto.INT64, ["b", "t"])
            for name in ("input_ids", "attention_mask")
        ],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, ["b", "t", len(WORDS)])],
        [numpy_helper.from_array(table, "table")],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), folder / "model.onnx"
    )
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 5), ("[CLS]", 4))
    tokenizer.add_special_tokens(WORDS[:7])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"model_max_length": 64, "pad_token": "[PAD]"}))
    return folder


@pytest.fixture(params=[ColBERT, SPLADE])
def scorer(request, tiny):
    return request.param(tiny)


def test_each_word_of_the_query_counts_once_by_its_best_match_wherever_that_is(scorer):
    texts = ["The leave.", "The laptops, the laptops.", "The laptops are paid.", f"{'The leave. ' * 90}The laptops."]
    scores = scorer.scores("Is the notebook paid?", texts)

    word = 1 if isinstance(scorer, ColBERT) else np.log(2) ** 2
    assert [scores[n] - scores[0] for n in range(4)] == pytest.approx([0, word, 2 * word, word], abs=1e-5)


def test_a_scorer_orders_the_passages_and_the_usual_reranker_still_grades_them(scorer, tmp_path, make_agent):
    def never(text, principal):
        raise Blocked

    pages = documents({name: FACTS[name] for name in ("leave", "laptops", "refunds")})
    retriever = Retriever(lambda query, principal: pages, store=tmp_path, reranker=scorer)
    [best] = retriever.retrieve("When is a notebook replaced?", k=1).hits
    answer = make_agent(None, retriever, hooks=Hooks(provider=never)).ask("How often are laptops replaced?")

    assert (best.doc_id, set(best.scores)) == ("laptops", {"retriever", scorer.stage, "rerank"})
    assert (answer.text, answer.cuts) == (f"{FACTS['laptops'][:-1]} [1].", ())


def test_a_scorer_sees_only_what_the_asker_may_read(scorer, tmp_path):
    with Knowledge(tmp_path, reranker=scorer) as knowledge:
        knowledge.upsert(documents())
        knowledge.set_access("laptops", roles="it")
        knowledge.warm()

        assert ids(knowledge.search("notebook", k=1, principal=Principal(roles=["it"]))) == ["laptops"]
        assert sorted(ids(hits := knowledge.search("notebook"))) == ["leave", "refunds"]
        assert all(scorer.stage in hit.scores for hit in hits)
        assert not knowledge.may_hang


@pytest.mark.parametrize("kind", [ColBERT, SPLADE])
def test_an_english_model_steps_aside_for_another_language_without_being_fetched(kind, tmp_path):
    retriever = Retriever(lambda query, principal: documents(), store=tmp_path, reranker=kind())
    found = retriever.retrieve("Wie lange dauert die Elternzeit für die Väter?")

    assert (ids(found.hits), found.notes) == ([*FACTS], ())


def test_a_model_of_another_kind_is_refused_at_once(tmp_path):
    for kind, model in ((ColBERT, MINI), (ColBERT, tmp_path), (SPLADE, "Qdrant/bm25")):
        with pytest.raises(UsageError, match=r"no folder with a model\.onnx, nor one of"):
            kind(model)


def test_a_class_is_not_taken_for_a_hosted_reranker(tmp_path):
    with pytest.raises(UsageError, match=r"reranker=ColBERT\(\)"):
        Knowledge(tmp_path, reranker=ColBERT)
