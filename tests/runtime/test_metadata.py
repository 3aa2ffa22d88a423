from cragline import Agent, Budget, Document, Knowledge
from tests.knowledge.stores import Hashing


def test_metadata_counts_against_max_bytes(tmp_path):
    pages = [Document(id=str(n), text=f"Leave rule {n} is short.", metadata={"note": "x" * 15_000}) for n in range(8)]
    with Knowledge(tmp_path, embedder=Hashing()) as knowledge:
        knowledge.upsert(pages)
        agent = Agent(knowledge, budget=Budget(max_bytes=40_000))

        answer = agent.ask("What is leave rule 3?")

        assert 15_000 < answer.usage.bytes <= 40_000
        assert agent.trace(answer.run_id).dumps().count("x" * 15_000) <= 4
