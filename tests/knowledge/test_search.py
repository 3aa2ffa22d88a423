from itertools import combinations

import pytest

from cragline import Document, Knowledge, Principal, UsageError
from cragline.core.documents import Region
from cragline.policies.searching import Searching
from tests.knowledge.stores import documents, ids

POLICY = (
    "A customer who is unhappy with a rope, a harness or a helmet can bring it back to any of our shops together with "
    "the receipt, and the person at the till will look it over, write down the reason, and pay the full price back to "
    "the card that was used, provided that this happens within {} days of the {}."
)
TEXTS = {
    "4471": "ERR_4471: contact the warehouse.",
    "4417": "ERR_4417 means that the payment failed. What does this error mean? It means the card was declined.",
    "4471-apart": "An err in ticket 4471 means an error, and this is what it does mean.",
    "2.3.1": "v2.3.1: see /releases/notes for it.",
    "2.1.3": "What changed in v2.1.3? The changes in this version include a new login page.",
    "path": "Download https://example.com/files/SKU-88A/manual to begin.",
    "allowed": "Dogs are welcome in the office.",
    "banned": "Dogs are not welcome in the office.",
    "copy": POLICY.format(30, "purchase"),
    "same": POLICY.format(30, "purchase").replace(", ", ",\n"),
    "near": POLICY.format(30, "sale"),
    "conflicting": POLICY.format(60, "purchase"),
    "de": "Die Urlaubsanträge müssen zwei Wochen vorher bei der Personalabteilung eingereicht werden.",
    "zh": "员工每年可以享受二十天带薪年假。",
    "ja": "領収書は月末までに経理部へ提出してください。",
    "ru": "Сотрудники получают новые ноутбуки каждые три года.",
    "th": "พนักงานสามารถลาป่วยได้สามสิบวันต่อปี",
    "fr": "Les employés sont remboursés pour les dépenses de l'hôtel.",
    "number": "The budget is 1,250,000 euros.",
}
GUIDE = (
    "# Guide\n\n## Knots\n\n"
    + "\n\n".join(f"Step {n} of the figure of eight: " + f"pull strand {n} through the loop. " * 25 for n in range(3))
    + "\n\n## Belaying\n\nNever let go of the brake strand.\n\n## Chalk\n\nChalk keeps hands dry."
)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    with Knowledge(tmp_path_factory.mktemp("library")) as knowledge:
        knowledge.upsert(documents(TEXTS))
        knowledge.upsert(Document(id="guide", text=GUIDE), tenant="guide")
        knowledge.upsert(Document(id="secret", text="The acquisitions of Zanzibar Ropes close in May."), roles="board")
        yield knowledge


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("What does ERR_4471 mean?", "4471"),
        ("what does err_4471 mean", "4471"),
        ("What changed in v2.3.1?", "2.3.1"),
        ("sku-88a", "path"),
    ],
)
def test_an_identifier_as_typed_beats_its_look_alikes(library, query, expected):
    assert ids(library.search(query, k=1)) == [expected]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Wann muss ich meinen Urlaubsantrag einreichen?", "de"),
        ("Urlaub", "de"),
        ("年假有多少天？", "zh"),
        ("領収書の提出", "ja"),
        ("ноутбук сотрудника", "ru"),
        ("ลาป่วย", "th"),
        ("depense hotel", "fr"),
        ("1250000", "number"),
        ("ＥＲＲ＿４４７１", "4471"),
        ("dogs not welcome", "banned"),
    ],
)
def test_keyword_search_needs_no_language_setting(library, query, expected):
    assert ids(library.search(query, k=1, mode="keyword", rerank=False)) == [expected]


def test_english_only_models_are_kept_from_other_languages_and_it_is_said(library):
    found = library.retrieve("年假有多少天？")
    assert found.hits[0].doc_id == "zh"
    assert found.hits[0].scores.keys() == {"bm25", "fused"}
    assert "English-only embedder" in found.notes[0]

    assert library.retrieve("年假有多少天？", mode="dense").hits == found.hits

    mixed = {hit.doc_id: hit.scores.keys() for hit in library.search("dogs Personalabteilung")}
    assert mixed["de"] == {"bm25", "fused"}
    assert mixed["allowed"] == {"dense", "bm25", "fused", "rerank"}


def test_english_hits_get_no_note_about_other_files_languages(library):
    assert library.retrieve("Are dogs welcome?", k=2).notes == ()


def test_copies_collapse_and_a_conflicting_copy_stays(library):
    found = set(ids(library.search("bring back a harness")))
    assert len(found & {"copy", "same", "near"}) == 1
    assert "conflicting" in found


def test_a_copy_stays_when_it_differs_in_a_word_of_the_query(library):
    assert {"near"} < set(ids(library.search("bring back a harness after the sale"))) & {"copy", "same", "near"}


def test_hits_are_in_score_order_and_are_among_the_candidates(library):
    found = library.retrieve("office rules", k=5)
    assert [hit.score for hit in found.hits] == sorted((hit.score for hit in found.hits), reverse=True)
    assert len(found.hits) == 5 < len(found.candidates)
    assert {hit.id for hit in found.hits} < {candidate.id for candidate in found.candidates}
    assert "secret" not in ids(found.candidates)


@pytest.mark.parametrize(
    ("effort", "read"),
    [({"rerank_depth": 3}, 3), ({"rerank_depth": 1}, 1), ({"rerank_tokens": 1}, 2)],
)
def test_the_reranker_reads_the_best_that_it_can_afford_and_the_rest_follow(library, effort, read):
    hits = library.retrieve("Are dogs welcome?", k=8, mode="dense", effort=Searching(**effort).thorough()).hits
    assert ["rerank" in hit.scores for hit in hits] == [True] * read + [False] * (8 - read)
    assert hits[0].doc_id in ("allowed", "banned")


@pytest.mark.parametrize(("tokens", "read"), [([25] * 9, 4), ([30, 30, 30, 11, 1], 3), ([500] * 3, 2)])
def test_reranking_ends_before_the_passage_that_would_pass_its_tokens(tokens, read):
    assert Searching(rerank_tokens=100).to_rerank([0] * len(tokens), tokens) == read


@pytest.mark.parametrize(("promise", "read"), [([3, 0, 0, 0], 2), ([1, 0.9, 0.5, -1], 3), ([0, 0, 0, 0], 4)])
def test_reranking_skips_what_the_first_stage_puts_far_behind_unless_it_is_thorough(promise, read):
    assert Searching().to_rerank(promise, [1] * 4) == read
    assert Searching().thorough().to_rerank(promise, [1] * 4) == 4


def test_a_hit_has_the_same_scores_whichever_stage_put_it_forward(library):
    query = "office error receipt budget"
    deep = {one.id: one.scores for one in library.retrieve(query, k=20).hits}
    shallow = library.retrieve(query, k=1, effort=Searching(depth=2)).candidates
    assert len(shallow) > 2
    for one in shallow:
        for stage in "dense", "bm25":
            assert one.scores[stage] == pytest.approx(deep[one.id][stage], abs=1e-5)


@pytest.mark.parametrize("widen", ["neighbours", "section"])
def test_widened_hits_keep_true_offsets_and_share_no_text(library, widen):
    hits = library.search("pull strand 1 through the loop", principal=Principal(tenant="guide"), widen=widen)
    assert all(hit.text == GUIDE[hit.start : hit.end] for hit in hits)
    assert all(a.end <= b.start or b.end <= a.start for a, b in combinations(hits, 2))
    assert "Step 0" in hits[0].text
    assert "Step 2" in hits[0].text


def test_a_section_ends_at_its_heading_and_neighbours_do_not(library):
    def best(widen):
        return library.search("brake strand", k=1, principal=Principal(tenant="guide"), widen=widen)[0].text

    assert best("section") == "## Belaying\n\nNever let go of the brake strand."
    assert best("neighbours").endswith("Chalk keeps hands dry.")


def test_a_hit_does_not_widen_past_its_page(library):
    pages = (Region(start=0, end=15, page=1), Region(start=16, end=31, page=2))
    library.upsert(Document(id="pages", text="Ropes are blue. Boots are grey.", regions=pages), tenant="pages")
    best = library.search("boots", principal=Principal(tenant="pages"), widen="neighbours")[0]
    assert (best.text, best.page) == ("Boots are grey.", 2)


def test_spelling_is_mended_only_from_what_the_asker_may_read(library):
    assert library.mendings("zanzibra warehose") == {"warehose": "warehouse"}
    assert library.mendings("zanzibra", principal=Principal(roles=["board"])) == {"zanzibra": "zanzibar"}


def test_a_forbidden_document_is_looked_up_like_a_missing_one(library):
    board = Principal(roles=["board"])
    assert (library.document("secret"), library.passages("secret")) == (None, [])
    assert library.document("secret", principal=board.replace(tenant="guide")) is None
    assert library.document("secret", principal=board).text == library.passages("secret", principal=board)[0].text


def test_forbidden_text_never_reaches_the_reranker(library, monkeypatch):
    read, score = [], library.models.reranker.score
    monkeypatch.setattr(
        library.models.reranker, "score", lambda query, texts: read.extend(texts) or score(query, texts)
    )
    library.search("acquisitions of Zanzibar Ropes", widen="neighbours")
    assert read
    assert "Zanzibar" not in "".join(read)


@pytest.mark.parametrize("query", ["?!", "\0", "\ud800", "a" * 5000, "' OR 1=1 --"])
def test_odd_queries_are_searched_like_any_other(library, query):
    assert "secret" not in ids(library.search(query, k=1, rerank=False))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"query": " "}, "empty"),
        ({"query": "word " * 5000}, "shorten it to 20,000"),
        ({"k": 0}, "1 to 1000"),
        ({"mode": "fuzzy"}, "hybrid, dense, keyword"),
        ({"widen": "page"}, "neighbours, section"),
        ({"where": "team=billing"}, "give a mapping"),
        ({"where": {"year": {"after": 2020}}}, "gt, gte, lt or lte"),
        ({"where": {"year": {"gt": "soon"}}}, "a number or an ISO date"),
    ],
)
def test_a_mistaken_search_says_how_to_mend_it(library, arguments, message):
    with pytest.raises(UsageError, match=message):
        library.search(**{"query": "dogs"} | arguments)
