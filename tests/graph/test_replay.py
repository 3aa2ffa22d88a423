"""A replay ends as its run did, and says where and why when it does not."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmarks.replay import CHANGES, HEAVY, KINDS, of_kind
from cragline import Agent, Budget, Settings, Trace, UsageError, replay, tool
from cragline.graph import wiring
from cragline.testing import FaultSchedule, ScriptedModel
from examples.support_bot.script import call

LEAVE = "How many weeks of parental leave do I get?"
TRUE = "Every new parent gets 16 weeks of parental leave at full pay [1]."
RHYME = {"prompts.generate": "Answer in rhyme."}


@pytest.fixture(scope="module")
def runs(handbook):
    return {kind: of_kind(handbook, kind, 0) for kind in KINDS}


@pytest.fixture(scope="module")
def written(handbook):
    agent = Agent(handbook, ScriptedModel(TRUE))
    return agent.trace(agent.ask(LEAVE).run_id)


def contents(knowledge):
    with knowledge.database.read() as connection:
        tables = connection.exec_driver_sql("SELECT name FROM sqlite_master WHERE type = 'table'").scalars().all()
        return {name: connection.exec_driver_sql(f"SELECT * FROM {name}").all() for name in tables}


def test_every_kind_of_run_replays_with_no_store_model_or_network(runs, tmp_path):
    for kind, trace in runs.items():
        trace.save(tmp_path / kind / "run.jsonl")
    command = [sys.executable, "-m", "benchmarks.replay", "--runs", "0", "--folder", tmp_path]

    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)

    assert (done.returncode, done.stderr) == (0, "")
    assert f"| all | {len(KINDS)} | {len(KINDS)} |" in done.stdout
    assert f"{HEAVY[-1]}: none." in done.stdout


@settings(max_examples=10, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(kind=st.sampled_from(["retried", "resumed", "approvals", "parallel"]), seed=st.integers(1, 10**6))
def test_any_run_replays_and_so_does_any_start_of_it(handbook, kind, seed):
    trace = of_kind(handbook, kind, seed)

    assert replay(trace).answer == trace.answer
    assert replay(trace, changes={"budget.max_tokens": 20_001}).same
    for length in range(len(trace.entries)):
        assert replay(Trace(trace.opening, trace.entries[:length], None)).difference is None


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    kind=st.sampled_from(list(KINDS)),
    budget=st.builds(
        Budget,
        max_iterations=st.integers(1, 3),
        max_tokens=st.integers(0, 6000),
        max_tool_calls=st.integers(0, 3),
        max_seconds=st.floats(0.001, 20),
    ),
)
def test_no_what_if_overruns_its_budget_or_claims_a_write_it_did_not_reach(runs, kind, budget):
    answer = replay(runs[kind], changes={f"budget.{name}": limit for name, limit in budget}).answer

    if answer and kind != "crashed":
        assert answer.reason != "internal_error"
        assert answer.usage.input_tokens + answer.usage.output_tokens <= budget.max_tokens
        assert answer.usage.tool_calls <= budget.max_tool_calls
        assert answer.usage.iterations <= budget.max_iterations
        assert answer.usage.tool_calls or not answer.effects


@pytest.mark.parametrize(("changes", "kinds", "nodes"), CHANGES)
def test_a_change_is_reported_at_its_node(runs, changes, kinds, nodes):
    assert {replay(runs[kind], changes=changes).node for kind in kinds} <= set(nodes)


def test_a_changed_threshold_names_the_decision_and_not_the_call_after_it(written):
    result = replay(written, changes={"grading.incorrect": 1})

    assert (result.outcome, result.node) == ("stopped", "grade")
    assert result.difference.splitlines()[1:4] == [
        "  - grade → generate: correct, and that is enough",
        "  + grade → rewrite: incorrect",
        f"Not as recorded: grading.incorrect ({Settings().grading.incorrect} → 1.0).",
    ]


def test_a_changed_prompt_is_shown_as_a_diff(written):
    lines = replay(written, changes=RHYME).difference.splitlines()

    assert lines[0] == "generate (visit 1, call 1) asks for another chat call (generate):"
    assert lines[1].startswith("  - messages[0].content: Answer the question")
    assert "  + messages[0].content: Answer in rhyme." in lines
    assert lines[-1].endswith("add --live and --model or --agent.")


def test_a_change_at_the_end_of_a_long_line_is_in_view(written):
    longer = Settings().prompts.generate + " Be kind."

    assert "Be kind." in replay(written, changes={"prompts.generate": longer}).difference


def test_a_change_that_makes_no_difference_is_the_same(written):
    assert replay(written, changes={"prompts.repair": "Again.", "grading.correct": "0.41"}).answer == written.answer


def test_changed_wording_gives_the_new_answer_without_a_model(runs):
    changes = {f"wording.{runs['refused'].answer.reason}": "No idea."}

    result = replay(runs["refused"], changes=changes)

    assert (result.outcome, result.answer.text) == ("changed", "No idea.")
    assert "+ text: No idea." in result.difference


def test_a_reason_in_other_words_is_no_difference(written):
    reworded = tuple(one.replace(why="so") if one.type == "decision" else one for one in written.entries)

    assert replay(Trace(written.opening, reworded, written.answer)).same


def test_a_call_that_cragline_has_moved_is_reported_and_passes(written, monkeypatch):
    retrieve, edge = wiring.NODES["retrieve"]
    monkeypatch.setitem(wiring.NODES, "retrieve", (lambda turn, step: retrieve(turn, step.branch("new")), edge))

    plain, what_if = replay(written), replay(written, changes={"prompts.repair": "Again."})

    assert (plain.outcome, plain.node, plain.same, plain.release) == ("same_answer", "retrieve", True, None)
    assert plain.difference.startswith("Recorded by another build of cragline")
    assert (what_if.outcome, what_if.answer.text, what_if.same) == ("same_answer", TRUE, False)


def test_an_earlier_deadline_cuts_the_run_and_a_later_one_cannot_be_known(written, runs):
    search = next(one for one in written.calls if one.kind == "search")

    earlier = replay(written, changes={"budget.max_seconds": (search.started + search.at) / 2})
    later = replay(runs["deadline"], changes={"budget.max_seconds": 100})

    assert (earlier.node, earlier.answer.reason) == ("retrieve", "max_seconds")
    assert later.outcome == "stopped"
    assert "a deadline that is now later" in later.difference


def test_retries_replay_without_their_waits_unless_fewer_are_allowed(handbook):
    agent = Agent(handbook, ScriptedModel(TRUE), settings=Settings(retry={"first_wait": 0.001}))
    with FaultSchedule([{"kind": "outage", "at": "generate", "times": 2}]):
        trace = agent.trace(agent.ask(LEAVE).run_id)

    assert replay(trace, changes={"retry.first_wait": 3600, "retry.longest_wait": 3600}).same
    assert "it took 3 attempts" in replay(trace, changes={"retry.attempts": 2}).difference


def test_another_model_is_called_only_when_told_and_nothing_is_searched_again(written):
    other = ScriptedModel("Every new parent gets 16 weeks of parental leave [1].")

    offline = replay(written, model="openai:gpt-4o-mini")
    untold = replay(written, model=other, changes=RHYME)
    assert other.calls == []
    live = replay(written, model=other, changes=RHYME, live=True)

    assert "+ model: openai:gpt-4o-mini" in offline.difference
    assert untold.outcome == "stopped"
    assert (live.outcome, live.answer.text) == ("changed", "Every new parent gets 16 weeks of parental leave [1].")
    assert live.answer.citations[0].doc_id == "handbook/leave.md"
    assert len(other.calls) == 1


def test_a_live_search_needs_a_store_and_leaves_it_as_it_was(written, knowledge):
    before = contents(knowledge)

    without = replay(written, changes={"search.ef": 255}, live=True)
    searched = replay(written, changes={"search.ef": 255}, live=True, knowledge=knowledge)

    assert without.difference.endswith("add --store or --agent.")
    assert (searched.outcome, searched.live_calls) == ("same_answer", 1)
    assert contents(knowledge) == before


def test_another_local_model_does_not_inherit_the_recorded_scores(written, handbook):
    setup = written.opening.setup
    older = written.opening.replace(setup=setup.replace(local_models={**setup.local_models, "reranker": "older"}))

    result = replay(Trace(older, written.entries, written.answer), knowledge=handbook)

    assert "it was recorded with another reranker" in result.difference


@pytest.mark.parametrize("approval", [False, True])
def test_a_live_what_if_reads_and_never_writes(knowledge, approval):
    done = []

    @tool(effect="read")
    def stock(item: str) -> str:
        """Count an item."""
        done.append(f"read {item}")
        return f"There are 3 of {item}."

    @tool(effect="write", approval=approval)
    def order(item: str) -> str:
        """Order an item."""
        done.append(f"write {item}")
        return f"One {item} was ordered."

    def agent(item):
        model = ScriptedModel([call("stock", item=item), call("order", item=item), f"One {item} was ordered."])
        return Agent(knowledge, model, tools=[stock, order], instructions=f"Sell the {item}.")

    first = agent("rope")
    answer = first.ask("Order one")
    if approval:
        answer = first.resume(answer.run_id, approval_id=answer.pending.id, approve=True)
    before, trace = contents(knowledge), first.trace(answer.run_id)

    again = replay(trace, agent=agent("rope"), changes={"instructions": "Sell."}, live=True)
    other = replay(trace, agent=agent("axe"), live=True)

    assert done == ["read rope", "write rope", "read axe"]
    assert contents(knowledge) == before
    assert (again.outcome, again.answer.effects) == ("same_answer", answer.effects)
    if approval:
        assert (other.answer.status, other.answer.effects) == ("needs_approval", ())
    else:
        assert other.difference.endswith("at the tool call (order), which a replay never makes.")


def test_a_run_whose_sources_were_withdrawn_replays_as_far_as_it_went(runs):
    paused = runs["paused"]
    withdrawn = paused.answer.replace(status="failed", reason="sources_withdrawn", pending=None)

    assert replay(Trace(paused.opening, paused.entries, withdrawn)).same


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"confident": 0.7}, "did you mean grading.confident"),
        ({"budget.max_token": 1}, "did you mean budget.max_tokens"),
        ({"grading.confident": "high"}, "cannot be grading.confident='high'"),
        ({"budget.max_cost_usd": 0.01}, "needs the price of ScriptedModel"),
        ({"grading.confident": 7}, "less than or equal to 1"),
    ],
)
def test_a_wrong_change_is_named(written, changes, said):
    with pytest.raises(UsageError, match=said):
        replay(written, changes=changes)
