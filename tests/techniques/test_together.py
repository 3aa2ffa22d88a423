"""Every technique for the agent at once. The documents here are model-written."""

import pytest

from cragline import Budget, Document, Knowledge, techniques
from cragline.extending import Technique
from cragline.testing import ScriptedModel

OPTIONS = {
    "Glossary": {"terms": {"blackout": "outage"}},
    "QuestionFilters": {"date": "date"},
    "Priority": {"order": ["new"]},
}
KINDS = {name: getattr(techniques, name) for name in techniques.__all__}
NAMES = [name for name, kind in KINDS.items() if isinstance(kind, type) and issubclass(kind, Technique)]
SAID = "The outage was caused by a full disk [1]."
SCRIPT = {
    "generate": SAID,
    "grade": {"answerable": True},
    "hyde": {"passage": "A power cut caused the outage."},
    "*": {"general_question": "What causes outages?", "questions": ["What failed?"], "queries": ["outage cause"]},
}


@pytest.fixture(scope="module")
def incidents(tmp_path_factory):
    def dated(name, text, date):
        return Document(id=name, title=name.title(), text=text, metadata={"date": date})

    with Knowledge(tmp_path_factory.mktemp("incidents"), annotators=[techniques.Entities()]) as knowledge:
        knowledge.upsert(dated("old", "The outage was caused by a full disk. See Heron.", "2022-05-01"))
        knowledge.upsert(dated("new", "The outage was caused by an expired certificate.", "2024-06-10"))
        knowledge.upsert(dated("heron", "The outage was caused by sabotage.", "2022-05-02"), roles="board")
        yield knowledge


@pytest.mark.parametrize("names", [NAMES, NAMES[::-1]])
@pytest.mark.parametrize(("max_bytes", "max_tokens"), [(10_000, 20_000), (1, 20_000), (1, 1800)])
def test_in_either_order_the_filter_the_rights_and_the_budget_hold(make_agent, incidents, names, max_bytes, max_tokens):
    options, model = OPTIONS | {"WholeCollection": {"max_bytes": max_bytes}}, ScriptedModel(SCRIPT)
    extensions = [KINDS[name](**options.get(name, {})) for name in names]
    agent = make_agent(model, incidents, extensions=extensions, budget=Budget(max_tokens=max_tokens))

    answer = agent.ask("What caused the blackout before 2023?")

    assert answer.text == SAID
    assert answer.usage.input_tokens + answer.usage.output_tokens <= max_tokens
    assert answer.usage.iterations <= 3
    assert not any("certificate" in call.prompt for call in model.calls)
    assert "sabotage" not in agent.trace(answer.run_id).dumps()
