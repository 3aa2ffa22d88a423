"""Checked answers from a LangChain vector store that you already have."""

from langchain_core.vectorstores import InMemoryVectorStore

from cragline import Agent, Principal, Retriever


def make_agent(vectors: InMemoryVectorStore, store: str = ".cragline", **options) -> Agent:
    def search(query: str, principal: Principal, k: int):
        # Each vector store has its own way to write a filter.
        theirs = {"k": k, "filter": lambda document: document.metadata["customer"] == principal.tenant}
        return vectors.as_retriever(search_kwargs=theirs).invoke(query)

    return Agent(Retriever(search, store=store), **options)
