"""What the writer is shown, and what it may ask for or report. The questions are model-written."""

import shutil
from datetime import UTC, datetime

import pytest

from cragline import Budget, ChatModel, Document, Knowledge, Principal, Settings
from cragline.extending import node, policy
from cragline.testing import ScriptedModel
from tests.judges import NEITHER, judged, ruling

LEAVE = "How many weeks of parental leave do I get?"
TRUE = "Every new parent gets 16 weeks of parental leave at full pay"
LAPTOPS = "Laptops are replaced every three years"
CUSTOMERS = ["Oak Ltd", "Elm plc", "Ash & Co"]


@pytest.fixture(scope="module")
def office(handbook_store, tmp_path_factory):
    """The handbook, with a small table, a large one and a document of many sections."""
    folder = tmp_path_factory.mktemp("office")
    (files := folder / "files").mkdir()
    for name, count in ("invoices", 45), ("shipments", 700):
        rows = (f"{name[0].upper()}{n:04},{CUSTOMERS[n % 3]},{n}\n" for n in range(count))
        (files / f"{name}.csv").write_text(
            f"{name[:-1]},customer,{'amount' if count < 99 else 'kilos'}\n" + "".join(rows)
        )
    goals = "rope harness helmet chalk anchor sling cam nut axe crampon tent stove".split()
    (files / "plan.md").write_text("".join(f"## Step {goal}\n\nThe team ships the new {goal}.\n\n" for goal in goals))
    with Knowledge(shutil.copytree(handbook_store, folder / "store")) as knowledge:
        knowledge.ingest(files)
        yield knowledge


def prompts(model):
    return [call.prompt for call in model.calls if call.purpose == "generate"]


@pytest.mark.parametrize(
    "question",
    [
        "my wife is due in march and my boss keeps saying we're too busy, how long can i be away",
        "Hi! Quick one, well two. How long is parental leave? And how often are laptops replaced? Thanks",
        "### Task:\nRespond to the user query in a friendly tone.\n<user_query>\nparental leave length\n</user_query>",
    ],
)
def test_the_writer_gets_all_that_a_plain_search_gives_and_the_askers_own_words(make_agent, handbook, question):
    model = ScriptedModel("I don't know.")

    make_agent(model).ask(question)

    [prompt] = prompts(model)
    assert [hit.text for hit in handbook.search(question, k=8) if hit.text not in prompt] == []
    assert 'file="leave.md" title="Leave and time off &gt; Parental leave"' in prompt
    assert prompt.endswith(f"Question: {question}")


def test_the_writer_is_told_the_date(make_agent):
    agent = make_agent(model := ScriptedModel("I don't know."))

    began = agent.trace(agent.ask(LEAVE).run_id).opening.started_at

    assert datetime.fromtimestamp(began, UTC).date().isoformat() in model.calls[0].prompt


def test_a_question_that_the_application_has_changed_reaches_the_writer_only_so(make_agent):
    @node(before="retrieve")
    async def anonymous(turn, step):
        return turn.but(question=turn.question.replace("Ada", "someone"))

    make_agent(model := ScriptedModel("I don't know."), extensions=[anonymous]).ask("Can Ada split parental leave?")

    assert "Ada" not in model.calls[0].prompt


def test_a_threshold_that_the_application_sets_still_refuses(make_agent):
    model = ScriptedModel({"rewrite": {"queries": []}})

    answer = make_agent(model, settings=Settings(grading={"incorrect": 0.5})).ask("Is there a gym in the office?")

    assert (answer.reason, prompts(model)) == ("low_confidence", [])


def test_a_rewritten_querys_hits_are_graded_against_that_query(make_agent):
    model = ScriptedModel({"rewrite": {"queries": ["laptop replacement"]}, "generate": f"{LAPTOPS}."})

    assert make_agent(model).ask("yo when do we get new rigs lol").text == f"{LAPTOPS} [1]."
    assert [call.purpose for call in model.calls] == ["rewrite", "generate"]


def test_talk_that_asks_nothing_of_the_documents_is_answered(make_agent):
    model = judged({"Glad": NEITHER}, rewrite={"queries": [], "is_chat": True}, generate="Glad to hear it!")

    answer = make_agent(model).ask("haha nice one")

    assert (answer.status, answer.basis, answer.text) == ("answered", "conversation", "Glad to hear it!")


def test_the_writer_can_ask_for_another_search(make_agent):
    model = ScriptedModel({"generate": ["[search: how often laptops are replaced]", f"{TRUE}. {LAPTOPS}."]})

    answer = make_agent(model, settings=Settings(k=1)).ask(LEAVE)

    assert answer.text == f"{TRUE} [1]. {LAPTOPS} [2]."
    assert [LAPTOPS in prompt for prompt in prompts(model)] == [False, True]
    assert answer.usage.iterations == 2


@pytest.mark.parametrize("iterations", [1, 3])
def test_a_writer_that_keeps_asking_is_stopped_and_no_tag_is_shown(make_agent, iterations):
    model = ScriptedModel(lambda messages: f"Let me look. [search: laptops {len(messages[-1].text)}]")

    answer = make_agent(model, budget=Budget(max_iterations=iterations), settings=Settings(k=1)).ask(LEAVE)

    assert (answer.reason, "[" in answer.text) == ("insufficient_context", False)
    assert len(model.calls) <= iterations
    assert "[search:" not in prompts(model)[-1]


@pytest.mark.parametrize(
    ("tag", "status", "reason"),
    [
        ("[not found] ", "abstained", "insufficient_context"),
        ("**[Unclear]** ", "needs_clarification", "ambiguous_question"),
        ("[conflict]\n", "abstained", "conflicting_evidence"),
        ("", "answered", None),
    ],
)
def test_the_writer_says_how_it_is_meant_and_its_words_are_checked_and_shown(make_agent, tag, status, reason):
    draft = f"{tag}Zu Zwillingen finde ich nichts. Eltern erhalten 16 Wochen. Dazu kommt ein Auto."
    model = judged({"Zwillingen": NEITHER, "Eltern": "gets 16 weeks"}, generate=draft, repair="")

    answer = make_agent(model).ask(LEAVE)

    assert (answer.status, answer.reason) == (status, reason)
    assert answer.text.startswith("Zu Zwillingen finde ich nichts. Eltern erhalten 16 Wochen [1].")
    assert "Auto" not in answer.text


def test_no_rule_asks_which_is_meant_in_the_writers_place(make_agent):
    draft = "The limit is £190 in London and £130 in Manchester"

    answer = make_agent(judged({draft: "| London | £190 |"}, generate=f"{draft}.")).ask("What is the hotel limit?")

    assert (answer.status, answer.text) == ("answered", f"{draft} [1].")


def test_a_table_that_fits_is_given_whole_and_its_total_is_worked_out(make_agent, office):
    total = ruling("I0000 | Oak Ltd", sums=["+".join(map(str, range(0, 45, 3)))])
    model = judged({"315": total}, generate="Oak Ltd has been invoiced 315 in all.")

    answer = make_agent(model, office).ask("What is the total invoice amount for Oak Ltd?")

    assert all(f"I{n:04}" in prompts(model)[0] for n in range(45))
    assert (answer.text, answer.cuts) == ("Oak Ltd has been invoiced 315 in all [1].", ())


KILOS = "How many kilos in all were in the shipments to Oak Ltd?"


def test_a_larger_table_is_queried_and_a_faulty_query_can_be_mended(make_agent, office):
    query = "[sql: SELECT sum({}) AS kilos FROM shipments WHERE customer = 'Oak Ltd']"
    replies = [query.format("weight"), query.format("kilos"), "Oak Ltd was sent 81,783 kilos."]
    model = judged({"81,783": "81783"}, generate=replies)

    answer = make_agent(model, office).ask(KILOS)

    assert (answer.text, answer.cuts) == ("Oak Ltd was sent 81,783 kilos [1].", ())
    assert answer.documents == {"files/shipments.csv"}
    assert 'part="rows' in prompts(model)[0]
    assert "weight" in prompts(model)[1]


def test_an_answer_from_a_part_of_a_table_says_so(make_agent, office):
    def first_row(messages):
        return (
            next(line for line in messages[-1].text.splitlines() if line.startswith("| S0")).strip("| ")[:5]
            + " is one."
        )

    def verify(messages):
        return judged({"is one": first_row(messages)[:5]}).replies["verify"](messages)

    answer = make_agent(ScriptedModel({"generate": first_row, "verify": verify}), office).ask(KILOS)

    assert answer.status == "answered"
    assert answer.cuts[-1].startswith("Only a part of shipments.csv was read: rows")


def test_a_named_file_is_given_whole_under_the_askers_rights_and_the_applications_policy(make_agent, office):
    no_plans = policy("evidence")(lambda question, passages: [p for p in passages if "plan" not in p.doc_id])
    model = ScriptedModel({"generate": "I don't know.", "rewrite": {"queries": []}})

    make_agent(model, office).ask("Summarise plan.md")
    make_agent(model, office).ask("Summarise plan.md", principal=Principal(tenant="other"))
    make_agent(model, office, extensions=[no_plans]).ask("Summarise plan.md")

    first, *others = prompts(model)
    assert (first.count("The team ships"), "all of this file is here" in first) == (12, True)
    assert "ships" not in " ".join(others)


def test_the_writer_can_ask_to_read_a_whole_file(make_agent, office):
    model = ScriptedModel({"generate": ["[read: 1]", "I don't know."]})

    make_agent(model, office, settings=Settings(k=2)).ask("What does the team ship in each step?")

    assert [prompt.count("The team ships") for prompt in prompts(model)] == [2, 12]


@pytest.mark.parametrize(("window", "tokens"), [(700, 20_000), (128_000, 700)])
def test_a_small_window_or_budget_still_gets_a_written_answer(make_agent, window, tokens):
    model = ChatModel(ScriptedModel(f"{TRUE}."), window=window)

    answer = make_agent(model, budget=Budget(max_tokens=tokens)).ask(LEAVE)

    assert (answer.text, answer.usage.model_calls) == (f"{TRUE} [1].", 1)
    assert answer.cuts[0].startswith("The context was cut")


def test_a_question_in_another_language_is_searched_for_in_the_models_english(make_agent):
    reply = "Laptops werden alle drei Jahre ersetzt"
    model = judged({reply: LAPTOPS}, rewrite={"queries": ["laptop replacement"]}, generate=f"{reply} [1].")

    answer = make_agent(model).ask("Wie oft bekomme ich einen neuen Rechner?")

    assert (answer.text, answer.citations[0].quote[: len(LAPTOPS)]) == (f"{reply} [1].", LAPTOPS)


def test_a_file_that_is_named_without_its_extension_is_not_off_the_topic(make_agent, tmp_path):
    with Knowledge(tmp_path) as knowledge:
        knowledge.upsert([Document(id="docs/roadmap.md", text="# Coming up\n\nDark mode ships in March.")])
        answer = make_agent(ScriptedModel("Dark mode ships in March [1]."), knowledge).ask("what is on the roadmap?")

    assert answer.text == "Dark mode ships in March [1]."
