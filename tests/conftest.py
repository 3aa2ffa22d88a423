"""Fixtures for every folder: the example handbook, and an agent whose every run is also replayed."""

import shutil
from pathlib import Path

import pytest

import cragline
from tests.loop_guard import unblocked_loop  # noqa: F401
from tests.postgres import postgres, postgres_server  # noqa: F401

HANDBOOK = Path(__file__).parent.parent / "examples" / "handbook"


@pytest.fixture(scope="session")
def handbook_store(tmp_path_factory):
    """A store that holds the handbook. Copy it before you write to it."""
    store = tmp_path_factory.mktemp("handbook") / "store"
    knowledge = cragline.Knowledge(store)
    knowledge.ingest(HANDBOOK)
    knowledge.close()
    return store


@pytest.fixture(scope="session")
def handbook(handbook_store, tmp_path_factory):
    """The handbook, shared between tests. Ask it anything, and change no documents."""
    knowledge = cragline.Knowledge(shutil.copytree(handbook_store, tmp_path_factory.mktemp("shared") / "store"))
    yield knowledge
    knowledge.close()


@pytest.fixture
def knowledge(handbook_store, tmp_path):
    """A copy of the handbook that a test may change."""
    knowledge = cragline.Knowledge(shutil.copytree(handbook_store, tmp_path / "store"))
    yield knowledge
    knowledge.close()


@pytest.fixture
def make_agent(handbook, tmp_path):
    """Makes agents. When the test ends, each of their runs is exported to a file and must replay the same."""
    begun = []

    class Watched(cragline.Agent):
        async def _start(self, question):
            started = await super()._start(question)
            if hasattr(started, "run"):
                begun.append((self, started.run.opening.run_id))
            return started

    yield lambda model=None, knowledge=handbook, **options: Watched(knowledge, model, **options)

    for agent, run_id in begun:
        if agent._world.runs.get(run_id).state != "erased":
            agent.trace(run_id).save(tmp_path / "trace.jsonl")
            trace = cragline.Trace.load(tmp_path / "trace.jsonl")
            if any(decision.node == "resume" for decision in trace.decisions):
                assert cragline.replay(trace).answer  # its steps were made by two versions of the code
            elif not trace.answer or trace.answer.reason not in ("sources_withdrawn", "diverged"):
                is_ours = all(type(one).__module__.startswith("cragline.techniques") for one in agent._table.given)
                own = {} if is_ours else {"extensions": agent._table.given}
                assert cragline.replay(trace, **own).difference is None
