import json

import pytest

from cragline import UsageError
from cragline.evals.loading import load

BOMB = "\n".join(["- &a0 [x, x]", *(f"- &a{n + 1} [*a{n}, *a{n}]" for n in range(40))])


@pytest.fixture
def written(tmp_path):
    def write(text, name="suite.yaml", encoding="utf-8"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding=encoding)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("- name: a\n  ask: b\n  expect:\n    fact: c", "line 4: `fact` is not a key here; did you mean `facts`?"),
        ("- name: a\n  aks: b", "line 2: `aks` is not a key here; did you mean `ask`?"),
        ("- name: a\n  ask: b\n  status: answered", "line 3: `status` is not a key here; move it."),
        ("- {name: a, ask: b}\n- name: c\n  turns:\n  - ask: d\n  - approve: true", "line 5: `ask` is missing"),
        ("- name: a\n  ask: b\n  expect:\n    status: done", 'line 4: `status` cannot be "done"'),
        ("- name: a\n  ask: b\n  faults:\n    kind: crash\n    rate: 20", "line 5: `rate` cannot be 20"),
        ("- name: a\n  ask: b\n  expect: {}\n  expect: {}", "line 4: `expect` is given twice"),
        ("defaults:\n  principal: {role: x}\nscenarios:\n- {name: a, ask: b}", "line 2: `role` is not a key here"),
        ("scenarios: []\nagent: x", "line 2: `agent` is not a key"),
        ("- name: a\n  ask: b: c", "line 2: this is not YAML"),
        ("- !!python/name:os.getcwd", "line 1: this is not YAML"),
        ("- What is this?", "line 1: `a scenario` cannot be"),
        ("", "is not a suite"),
        ("[]", "has no scenarios"),
        pytest.param("[" * 3000, "cannot be read as YAML", id="nested"),
        pytest.param(BOMB, "aliases written out", id="aliases"),
    ],
)
def test_a_mistake_is_told_with_its_file_and_line(written, text, complaint):
    with pytest.raises(UsageError, match=r"suite\.yaml") as raised:
        load(written(text))

    assert complaint in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_values_stay_as_they_were_written(written, encoding):
    text = "name: 1\r\nask: Größe?\r\nexpect: {facts: [no, 12:30, 007, 4.50, 30, 2025-01-31], state: {total: 4.50}}"

    [scenario] = load(written(text, encoding=encoding))

    assert scenario.turns[0].expect.facts == ("no", "12:30", "007", "4.50", "30", "2025-01-31")
    assert scenario.turns[0].expect.state == {"total": 4.5}


def test_a_folder_holds_yaml_and_python_and_no_name_twice(written, tmp_path):
    written("defaults: {principal: {id: ada}}\nscenarios:\n- &a {name: a, ask: b}\n- {<<: *a, name: b}")
    written("from cragline.evals import Scenario\nscenarios = [Scenario(name='c', ask='d')]", "more_scenarios.py")

    assert {one.name: one.principal.id for one in load(tmp_path)} == {"a": "ada", "b": "ada", "c": "anonymous"}
    written("{name: a, ask: b}", "again.yml")
    with pytest.raises(UsageError, match="2 scenarios are called 'a'"):
        load(tmp_path)


def test_a_default_expectation_holds_for_every_turn_beside_its_own(written):
    scenarios = "- {name: a, ask: b, expect: {facts: c}}\n- {name: d, turns: [{ask: e}, {ask: f, expect: {never: g}}]}"

    loaded = load(written(f"defaults: {{expect: {{never: x}}}}\nscenarios:\n{scenarios}"))

    expects = [turn.expect for scenario in loaded for turn in scenario.turns]
    assert [(one.facts, one.never) for one in expects] == [(("c",), ("x",)), ((), ("x",)), ((), ("g",))]


def test_a_data_set_becomes_scenarios(written, tmp_path):
    history = [{"role": "user", "content": "Hi"}]
    rows = [
        {"_id": "q1", "text": "Who?", "metadata": {"answers": ["Ada"], "answerable": True, "history": history}},
        {"_id": "q2", "text": "Why?", "metadata": {"answers": [], "answerable": False}},
    ]
    written("\n".join(map(json.dumps, rows)), "queries.jsonl")
    written("query-id\tcorpus-id\tscore\r\nq1\td1\t2\r\nq1\td2\t0\r\n", "qrels/test.tsv")

    who, why = load(tmp_path)

    assert (who.turns[0].expect.answers, who.turns[0].expect.relevant, len(who.history)) == (("Ada",), {"d1": 2}, 1)
    assert "abstained" in why.turns[0].expect.status
    written('{"_id": "q1"}', "queries.jsonl")
    with pytest.raises(UsageError, match=r"Line 1 of .*queries\.jsonl is no question"):
        load(tmp_path)
