import pytest

from cragline import Passage
from cragline.policies.fusion import ranked, reciprocal_rank, standardised, varied


def test_reciprocal_rank_counts_from_one_with_k_of_sixty():
    fused = reciprocal_rank([[7, 8], [8, 9]])
    assert fused == pytest.approx({7: 1 / 61, 8: 1 / 62 + 1 / 61, 9: 1 / 62})


def test_ties_go_by_id():
    assert ranked({10: 1.0, 9: 1.0, 11: 2.0}) == [11, 9, 10]


def test_standardising_gives_each_stage_one_vote_whatever_its_scale():
    scores = standardised([{1: 0.6, 2: 0.5}, {1: 0.3, 2: 0.2}, {1: -900.0, 2: 900.0}])
    assert scores == pytest.approx({1: 1 / 3, 2: -1 / 3})


def test_a_stage_that_skipped_a_chunk_or_has_no_spread_does_no_harm():
    assert standardised([{1: 2.0, 2: 4.0}, {1: 5.0}, {}]) == {1: -0.5, 2: 1.0}


def test_one_document_may_fill_the_first_five_places_and_then_gives_way():
    hits = [Passage(id=str(n), doc_id=doc, start=0, end=0, text="", score=-n) for n, doc in enumerate("aaaaaabbc")]
    found = varied(hits)
    assert [hit.id for hit in found] == list("012346857")
    assert [hit.score for hit in found] == sorted((hit.score for hit in found), reverse=True)
