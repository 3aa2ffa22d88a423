"""A hosted reranker with the common /rerank interface chooses the passages."""

import httpx

from cragline import Knowledge


def open_knowledge(client: httpx.Client, model: str, store: str = ".cragline") -> Knowledge:
    """`client` carries the service's base URL and key."""

    def rerank(query: str, texts: list[str]) -> list[float]:
        reply = client.post("/rerank", json={"model": model, "query": query, "documents": texts}).raise_for_status()
        scores = {result["index"]: result["relevance_score"] for result in reply.json()["results"]}
        return [scores[index] for index in range(len(texts))]

    return Knowledge(store, reranker=rerank)
