MODELS = {
    "reranker": "cross-encoder/ms-marco-MiniLM-L6-v2",
    "reader": "deepset/roberta-base-squad2",
    "checker": "cross-encoder/nli-deberta-v3-xsmall",
}
WEIGHTS: dict[str, dict[str, float]] = {
    "topic": {"bias": 0.0, "relevance": 0.4, "passage_covers": 2.0},
    "topic_by_words": {"bias": -3, "passage_covers": 8.0},
    "span": {"bias": -1.5, "relevance": 0.25, "margin": 0.4},
    "sentence": {"bias": -2, "sentence_relevance": 0.4, "covers": 3},
    "row": {"bias": -4, "covers": 6},
    "chain": {"bias": -3, "covers": 3, "margin": 0.2},
    "comparison": {"bias": 0.5},
    "words": {"bias": -3, "covers": 8},
}
