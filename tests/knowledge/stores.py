"""What the knowledge tests share."""

import zlib

from langchain_core.embeddings import Embeddings

from cragline import Document

FACTS = {
    "leave": "Every new parent gets 16 weeks of parental leave at full pay.",
    "refunds": "Refunds are paid within 14 days of the return.",
    "laptops": "Laptops are replaced every three years.",
}


def documents(texts=FACTS, **fields):
    return [Document(id=doc_id, text=text, **fields) for doc_id, text in texts.items()]


def ids(hits):
    return [hit.doc_id for hit in hits]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def files_holding(folder, needle):
    """Edge's pages are large and sparse, so only their beginnings are read."""
    found = []
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        with path.open("rb") as file:
            if needle in file.read(1 << 22):
                found.append(path.name)
    return found


class Hashing(Embeddings):
    """A bag of words, for tests that make many stores and do not search by meaning."""

    def embed_query(self, text):
        vector = [0.01] * 16
        for word in text.lower().split():
            vector[zlib.crc32(word.encode()) % 16] += 1
        return vector

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]
