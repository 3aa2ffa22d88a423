"""Checked answers from a Qdrant collection that you already have. It is only read.

Its payloads here are {"text", "title", "doc_id", "customer", "groups"}; put your own fields in their place.
On a server, `doc_id` needs a keyword index, without which Qdrant counts no facet.
"""

from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from qdrant_client import QdrantClient
from qdrant_client.models import FieldCondition, Filter, MatchAny

from cragline import Agent, Principal, Retriever


def make_agent(client: QdrantClient, collection: str, embeddings: Embeddings, store: str = ".cragline", **options):
    def search(query: str, principal: Principal, k: int) -> list[Document]:
        vector = embeddings.embed_query(query)
        hits = client.query_points(collection, vector, query_filter=open_to(principal), limit=k).points
        return [Document(hit.payload.pop("text"), metadata=hit.payload) for hit in hits]

    def may_read(principal: Principal, doc_ids: set[str]) -> set[str]:
        among = open_to(principal, doc_id=list(doc_ids))
        return {hit.value for hit in client.facet(collection, "doc_id", among, limit=len(doc_ids), exact=True).hits}

    return Agent(Retriever(search, may_read=may_read, store=store), **options)


def open_to(principal: Principal, **more: list[str]) -> Filter:
    wanted = {"customer": [principal.tenant], "groups": ["everyone", *principal.roles], **more}
    return Filter(must=[FieldCondition(key=key, match=MatchAny(any=values)) for key, values in wanted.items()])
