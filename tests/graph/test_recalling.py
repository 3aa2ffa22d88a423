"""FAQ entries and the answer cache. `make_agent` replays every run, hits too."""

import json
import time

import pytest
from langchain_core.messages import AIMessage
from sqlalchemy import select
from typer.testing import CliRunner

from cragline import Agent, Document, Knowledge, Principal, Settings, UsageError, replay, tool
from cragline.cli.faq import command
from cragline.evals.sandbox import apart
from cragline.runtime.hooks import Hooks
from cragline.storage.database import Database
from cragline.storage.tables.answers import answers
from cragline.testing import ScriptedModel

LEAVE = "How many weeks of parental leave do I get?"
REWORDED = "How many weeks of parental leave can I take?"
REFUNDS = "How long do refunds take?"
WRITTEN = "New parents get 16 weeks of parental leave at full pay [1]."
ANA, BEN, HR = Principal(id="ana"), Principal(id="ben"), Principal(id="hal", roles=["hr"])


def caching(**fields):
    return Settings.model_validate({"cache": {"enabled": True, **fields}})


def rows(knowledge):
    with knowledge.database.read() as connection:
        return connection.execute(select(answers)).all()


def lines(agent, answer):
    trace = agent.trace(answer.run_id)
    return "".join(one.model_dump_json() for one in (trace.opening, *trace.entries, trace.answer))


@pytest.fixture
def writer():
    return ScriptedModel({"generate": WRITTEN})


@pytest.fixture
def agent(make_agent, knowledge, writer):
    return make_agent(writer, knowledge, settings=caching())


def test_an_faq_entry_is_given_as_it_stands_with_no_model_call(make_agent, knowledge):
    steps = "It is easy.\n\n1. Open Settings.\n2. Choose Close account."
    doc_id = knowledge.faq.add("How do I close my account?", steps, also=["Delete my account"])
    model = ScriptedModel([])

    for question in "how do i close my  account", "Delete my account!":
        answer = make_agent(model, knowledge).ask(question)
        assert answer.text == "It is easy.\n\n1. Open Settings.\n2. Choose Close account [1]."
        assert (answer.status, answer.basis, answer.path) == ("answered", "faq", ("route",))
        assert [(one.doc_id, one.quote) for one in answer.citations] == [(doc_id, steps)]
    assert model.calls == []


def test_faq_entries_keep_to_their_tenant_roles_and_filter(make_agent, knowledge):
    question, agent = "When is pay day?", make_agent(None, knowledge)
    knowledge.faq.add(question, "On the 25th.", metadata={"country": "uk"})
    secret = knowledge.faq.add(question, "Payroll closes on the 19th.", roles=["hr"])

    assert agent.ask(question, principal=HR).text == "Payroll closes on the 19th [1]."
    assert agent.ask(question, principal=ANA, where={"country": "uk"}).text == "On the 25th [1]."
    assert agent.ask(question, principal=Principal(tenant="other")).reason == "no_hits"
    filtered = agent.ask(question, principal=ANA, where={"country": "de"})
    assert (filtered.reason, "19th" in lines(agent, filtered)) == ("no_hits", False)
    knowledge.delete(secret)
    assert agent.ask(question, principal=HR).text == "On the 25th [1]."


def test_in_a_conversation_only_a_question_that_stands_alone_meets_the_faq(make_agent, knowledge):
    knowledge.faq.add("How much does it cost?", "The app is free.")
    knowledge.faq.add("When is pay day?", "On the 25th.")
    agent, history = make_agent(None, knowledge), [{"role": "user", "content": "Can I get a second monitor?"}]

    assert agent.ask("When is pay day?", history=history).basis == "faq"
    assert agent.ask("How much does it cost?", history=history).basis != "faq"


def test_a_repeated_question_is_answered_from_the_cache_by_any_worker(agent, make_agent, knowledge, writer):
    first = agent.ask(LEAVE, principal=ANA)
    with Knowledge(knowledge.database.folder) as elsewhere:
        other = make_agent(writer, elsewhere, settings=caching())
        second = other.ask(LEAVE.lower().rstrip("?"), principal=BEN)

    assert (first.cached, second.cached, second.path, len(writer.calls)) == (False, True, ("route",), 1)
    assert (second.text, second.citations, second.claims) == (WRITTEN, first.citations, first.claims)
    assert (second.usage.model_calls, second.usage.cost_usd) == (0, 0)
    assert '"ana"' not in lines(agent, second)
    assert "parental leave do" not in str(rows(knowledge))


def test_the_cache_is_off_unless_asked_for(make_agent, knowledge, writer):
    agent = make_agent(writer, knowledge)

    assert [agent.ask(LEAVE).cached for _ in range(2)] == [False, False]
    assert rows(knowledge) == []


def test_nothing_is_shared_across_roles_filters_settings_or_models(agent, make_agent, knowledge, writer):
    leave = agent.ask(LEAVE).citations[0].doc_id

    assert not agent.ask(LEAVE, principal=HR).cached
    assert not agent.ask(LEAVE, where={"doc_id": leave}).cached
    assert agent.ask(LEAVE, principal=Principal(tenant="other")).reason == "no_hits"
    assert not make_agent(writer, knowledge, settings=caching(), instructions="Be formal.").ask(LEAVE).cached
    assert not make_agent(writer, knowledge, settings=caching().replace(k=3)).ask(LEAVE).cached
    assert not make_agent(None, knowledge, settings=caching()).ask(LEAVE).cached
    assert agent.ask(LEAVE).cached


def test_a_user_whom_a_document_names_shares_no_answers(make_agent, knowledge):
    agent = make_agent(None, knowledge, settings=caching())
    agent.ask(LEAVE, principal=BEN)
    knowledge.upsert(Document(id="deal", text="Ana's signing bonus is £9,000."), users=["ana"])
    bonus = "How much is Ana's signing bonus?"

    assert "9,000" in agent.ask(bonus, principal=ANA).text
    assert agent.ask(bonus, principal=ANA).cached
    assert "9,000" not in lines(agent, agent.ask(bonus, principal=BEN))
    agent.ask(LEAVE, principal=BEN)
    assert not agent.ask(LEAVE, principal=ANA).cached


def test_any_change_in_the_tenant_empties_it_and_one_in_another_does_not(agent, knowledge):
    note = Document(id="note", text="The canteen opens at eight.")
    agent.ask(LEAVE)
    knowledge.upsert(note, tenant="other")
    assert agent.ask(LEAVE).cached

    for change in (
        lambda: knowledge.upsert(note),
        lambda: knowledge.set_access("note", roles=["hr"]),
        lambda: knowledge.delete("note"),
    ):
        change()
        assert [agent.ask(LEAVE).cached for _ in range(2)] == [False, True]


def test_rights_are_checked_again_on_reuse(agent, writer, knowledge, monkeypatch):
    monkeypatch.setattr("cragline.knowledge.editions.change_number", lambda *_: 1)
    leave = agent.ask(LEAVE).citations[0].doc_id
    assert agent.ask(LEAVE).cached

    knowledge.set_access(leave, roles=["hr"])
    writer.replies = "[not found] I can't find that."

    assert "16 weeks" not in lines(agent, agent.ask(LEAVE))


def test_forget_erases_entries_and_the_runs_that_reused_them(agent, knowledge):
    leave = agent.ask(LEAVE).citations[0].doc_id
    assert agent.ask(LEAVE).cached

    assert knowledge.forget(leave).runs == 2

    assert not any(b"16 weeks" in file.read_bytes() for file in knowledge.database.folder.glob("cragline.db*"))


def test_an_answer_whose_documents_changed_while_it_was_written_is_not_kept(make_agent, knowledge):
    def write(_):
        knowledge.upsert(Document(id="note", text="The canteen opens at eight."))
        return WRITTEN

    assert make_agent(ScriptedModel({"generate": write}), knowledge, settings=caching()).ask(LEAVE).text == WRITTEN
    assert rows(knowledge) == []


def test_follow_ups_refusals_failures_and_tool_results_are_not_kept(agent, make_agent, knowledge):
    @tool(effect="read")
    def balance() -> str:
        """The asker's days of leave."""
        return "You have 12 days of leave left."

    calling = AIMessage("", tool_calls=[{"id": "1", "name": "balance", "args": {}}])
    said = "You have 12 days of leave left."
    acting = ScriptedModel({"act": [calling, said], "generate": f"{said[:-1]} [1].", "*": "{}"})
    failing = ScriptedModel({"generate": f"{WRITTEN} They also get 9 ponies [1].", "repair": RuntimeError("no")})

    assert agent.ask(LEAVE, history=[{"role": "user", "content": "I am adopting."}]).status == "answered"
    assert make_agent(None, knowledge, settings=caching()).ask("Who wrote Middlemarch?").status == "abstained"
    assert make_agent(failing, knowledge, settings=caching()).ask(LEAVE).text == WRITTEN
    assert "12 days" in make_agent(acting, knowledge, tools=[balance], settings=caching()).ask("My balance?").text
    assert rows(knowledge) == []

    agent.ask(LEAVE)
    assert not agent.ask(LEAVE, history=[{"role": "user", "content": "I am adopting."}]).cached


def test_the_sentence_hook_has_its_say_over_a_hit_for_each_asker(make_agent, knowledge):
    hooks = Hooks(sentence=lambda text, asker: text.replace("16", "##") if asker.id != "ben" else text)
    agent = make_agent(None, knowledge, settings=caching(), hooks=hooks)

    said = [agent.ask(LEAVE, principal=asker) for asker in (ANA, BEN, ANA)]

    assert [(one.cached, "16 weeks" in one.text) for one in said] == [(False, False), (True, True), (True, False)]


def test_a_stepped_down_run_reads_the_cache_and_does_not_fill_it(agent):
    hurried = agent.with_settings(agent.settings.replace(cuts=("Fewer passages were read.",), k=2))

    assert [hurried.ask(LEAVE).cached for _ in range(2)] == [False, False]
    assert not agent.ask(LEAVE).cached
    answer = hurried.ask(LEAVE)
    assert (answer.cached, answer.cuts) == (True, ())


def test_an_evaluation_meets_the_faq_and_never_the_cache(agent, knowledge, tmp_path):
    knowledge.faq.add("When is pay day?", "On the 25th.")
    plain = Agent(knowledge, settings=caching())
    plain.ask(LEAVE)
    twin = apart(plain, Database(tmp_path / "trials"))

    assert [twin.ask(LEAVE).cached for _ in range(2)] == [False, False]
    assert twin.ask("When is pay day?").basis == "faq"


def test_a_replay_under_other_settings_takes_no_hit_for_an_answer(agent):
    missed, hit = (agent.trace(agent.ask(LEAVE).run_id) for _ in range(2))

    assert replay(missed, changes={"grading.confident": 0.51}).answer.text == WRITTEN
    assert replay(hit, changes={"grading.confident": 0.51}).outcome == "stopped"


def test_by_meaning_is_opt_in_and_keeps_the_first_wording_out_of_the_trace(agent, make_agent, knowledge, writer):
    agent.ask(LEAVE)
    assert not agent.ask(REWORDED).cached

    loose = make_agent(writer, knowledge, settings=caching(by_meaning=True))
    loose.ask(LEAVE, principal=ANA)
    answer = loose.ask(REWORDED, principal=BEN)

    assert answer.cached
    assert "do I get" not in lines(loose, answer)
    assert not loose.ask("How many weeks of parental leave do I not get?").cached


def test_by_meaning_passes_over_an_answer_that_repeats_its_askers_words(make_agent, knowledge):
    settings = caching(by_meaning=True, similarity=0.5, entailment=0)
    echo = "Adoptive parents get 16 weeks of parental leave at full pay [1]."
    for said, is_shared in (WRITTEN, True), (echo.replace("Adoptive", "Expectant"), False):
        agent = make_agent(ScriptedModel({"generate": said}), knowledge, settings=settings.replace(variant=said[:9]))
        assert agent.ask("How many weeks of parental leave do expectant parents get?", principal=ANA).text == said
        assert agent.ask(LEAVE, principal=BEN).cached == is_shared


def test_the_faq_is_matched_by_meaning_under_the_same_checks(make_agent, knowledge):
    knowledge.faq.add("How do I reset my password?", "Choose Forgot password.")
    knowledge.faq.add("Do you ship to France?", "Yes, in three days.")
    agent = make_agent(None, knowledge, settings=caching(enabled=False, by_meaning=True))

    assert agent.ask("Hi, please tell me: how can I reset my password").basis == "faq"
    assert agent.ask("do you ship to spain").basis != "faq"


def test_a_name_in_lower_case_keeps_questions_apart_whatever_the_thresholds(make_agent, knowledge):
    knowledge.faq.add("can i ship a parcel to portugal", "Yes, in three days.")
    agent = make_agent(None, knowledge, settings=caching(by_meaning=True, similarity=0, entailment=0))

    assert agent.ask("can i send a package to portugal").basis == "faq"
    assert agent.ask("can i ship a parcel to spain").basis != "faq"


def test_an_applications_own_faq_articles_are_no_entries_and_outlast_a_load(knowledge, tmp_path):
    knowledge.sync("faq", [Document(id="parking", title="Is parking free?", text="Parking is free after six.")])
    assert knowledge.faq.entries() == {}

    (tmp_path / "faq.json").write_text(FILES["faq.json"])
    assert knowledge.faq.load(tmp_path / "faq.json").removed == 0


def test_an_entry_that_is_replaced_as_a_plain_document_breaks_no_question(make_agent, knowledge):
    doc_id = knowledge.faq.add("Is parking free?", "Yes.")
    knowledge.upsert(Document(id=doc_id, title="Is parking free?", text="No.", metadata={"also": 5}))

    assert make_agent(None, knowledge).ask("Is parking free?").text == "No [1]."


@pytest.mark.parametrize("on", ["sqlite", "postgres"])
def test_entries_are_bounded_in_number_and_age(on, request, tmp_path, monkeypatch):
    with Knowledge(request.getfixturevalue("postgres") if on == "postgres" else tmp_path) as knowledge:
        texts = ["Every new parent gets 16 weeks of parental leave.", "Refunds take 5 to 7 working days."]
        knowledge.upsert([Document(id=str(n), text=text) for n, text in enumerate(texts)], users=["ana"])
        knowledge.faq.add("When is pay day?", "On the 25th.")
        agent = Agent(knowledge, settings=caching(max_entries=1, max_seconds=600, by_meaning=True))

        def hits(*questions):
            return [agent.ask(question, principal=ANA).cached for question in questions]

        assert agent.ask("When is pay day?").basis == "faq"
        assert hits(LEAVE, REWORDED, REFUNDS, REFUNDS, LEAVE, LEAVE) == [False, True, False, True, False, True]
        assert len(rows(knowledge)) == 1
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + 601)
        assert hits(LEAVE, LEAVE) == [False, True]
        knowledge.forget(user="ana")
        assert rows(knowledge) == []


ENTRIES = [
    {"question": "When is pay day?", "answer": "On the 25th,\nor before.", "also": ["Pay date"], "roles": ["hr", "it"]},
    {"question": "Is parking free?", "answer": "Yes."},
]
FILES = {
    "faq.json": json.dumps(ENTRIES),
    "faq.jsonl": "\r\n".join(map(json.dumps, ENTRIES)),
    "faq.yaml": "- question: When is pay day?\n  answer: |\n    On the 25th,\n    or before.\n  also: Pay date\n"
    "  roles: [it, hr]\n- {question: 'Is parking free?', answer: Yes.}\n",
    "faq.csv": '\ufeffOur FAQ;;;\r\n\r\nQuestion;Answer;Also;Roles\r\nWhen is pay day?;"On the 25th,\nor before.";'
    "Pay date;hr, it\r\n;;;\r\nIs parking free?;Yes.;;\r\n",
}


def test_a_file_in_any_format_becomes_the_tenants_entries(knowledge, tmp_path):
    knowledge.faq.add("An old question", "An old answer.")
    for name, text in FILES.items():
        (tmp_path / name).write_bytes(text.encode())
        report = knowledge.faq.load(tmp_path / name)

        assert (report.added, report.removed, report.unchanged) == ((2, 1, 0) if name == "faq.json" else (0, 0, 2))
    assert list(knowledge.faq.entries().values()) == [
        ("When is pay day?", "On the 25th,\nor before.", ("Pay date",), ("hr", "it"), {}),
        ("Is parking free?", "Yes.", (), (), {}),
    ]


def test_a_date_in_an_entrys_metadata_is_kept_as_text(knowledge, tmp_path):
    (tmp_path / "faq.yaml").write_text("- {question: Pay day, answer: The 25th., metadata: {since: 2024-01-31}}")
    knowledge.faq.load(tmp_path / "faq.yaml")

    assert [entry.metadata for entry in knowledge.faq.entries().values()] == [{"since": "2024-01-31"}]


def test_the_command_loads_a_file_for_one_tenant_and_lists_it(tmp_path):
    (tmp_path / "faq.json").write_text(FILES["faq.json"])

    def run(*words):
        return CliRunner().invoke(command, [*words, "--store", str(tmp_path / "store")]).stdout

    assert run("load", str(tmp_path / "faq.json"), "--tenant", "acme").startswith("FAQ entries: 2 added, 0 updated")
    listed = [line.split("\t")[1:] for line in run("list", "--tenant", "acme").splitlines()]
    assert listed == [["hr,it", "When is pay day?"], ["everyone", "Is parking free?"]]
    assert json.loads(run("list", "--json")) == {"entries": []}


def test_a_faulty_file_names_its_fault_and_changes_nothing(knowledge, tmp_path):
    kept = knowledge.faq.add("Is parking free?", "Yes.")
    for name, text, complaint in [
        ("a.csv", "question,answer,role\nA?,B,hr\n", "row 2: An FAQ entry has no field 'role'"),
        ("a.csv", "question,answer\nA?,B\nC?,\n", "row 3: An FAQ entry's `answer` is ''"),
        ("a.csv", "question,answer\nA?,Yes, often\n", "more cells than headings in row 2"),
        ("a.csv", "question,answer\nWhy?,B\nwhy,C\n", "Two FAQ entries for the same roles answer 'why'"),
        ("a.csv", "question,answer\n", "holds no FAQ entries"),
        ("a.yaml", "- {question: A, answer: no}", "entry 1: An FAQ entry's `answer` was read as False; put quot"),
        ("a.yaml", "- question: A\n  answer: B\n  question: C\n  answer: D", "line 3 repeats `question`"),
        ("a.csv", "question,answer,metadata.allowed_roles\nA?,B,hr\n", "give those as `roles`"),
        ("a.jsonl", '{"question": "A", "answer": "B"}\n\n{"question"', "line 3 column 12"),
        ("a.json", "[{", "cannot be read"),
    ]:
        (tmp_path / name).write_text(text)
        with pytest.raises(UsageError, match=complaint):
            knowledge.faq.load(tmp_path / name)
    assert list(knowledge.faq.entries()) == [kept]
