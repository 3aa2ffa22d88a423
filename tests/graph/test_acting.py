"""The act loop: tools' results are evidence, and their failures are told."""

import json
from itertools import count

import pytest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from cragline import Agent, Budget, Passage, Principal, Settings, UsageError, tool
from cragline.core.errors import ModelError
from cragline.testing import ScriptedModel
from cragline.tools import Forbidden, InvalidArguments, OutcomeUnknown, RateLimited, Unavailable
from tests.bank import ADA, QUICK, REFUNDED, SHIPPED, Bank, calls, decide, in_turn, outcomes, refunds, together
from tests.vendors import APIS, Provider, Say

LEAVE = "How many weeks of parental leave do I get?"
TRUE = "Every new parent gets 16 weeks of parental leave at full pay [1]."
WHERE = "Where is order A17?"
LOOKS = calls("lookup", order_id="A17")
DONE = "I have carried out your request."
TRIED = "Something that I tried did not work."
RAW = Settings(editing={"quote_tools": True})


class Plain(BaseChatModel):
    """As an outsider would write one: a list of replies, no streaming and no usage."""

    replies: list
    _llm_type = "plain"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        return ChatResult(generations=[ChatGeneration(message=self.replies.pop(0))])


def test_a_tools_result_is_cited_like_a_passage(make_agent):
    answer = make_agent(in_turn(LOOKS, SHIPPED), tools=[Bank().lookup()]).ask(WHERE)

    assert answer.text == "Order A17 was shipped on 3 May [1]."
    assert [(one.kind, one.doc_id, one.quote) for one in answer.citations] == [("tool", "lookup", SHIPPED)]
    assert (answer.usage.model_calls, answer.usage.tool_calls, answer.effects) == (2, 1, ())


def test_what_a_result_does_not_say_is_not_shown(make_agent):
    model = ScriptedModel({"act": [LOOKS, "Order A17 was shipped on 9 May."], "*": "It was shipped on 9 May [1]."})

    answer = make_agent(model, tools=[Bank().lookup()]).ask(WHERE)

    assert (answer.reason, answer.text) == ("unsupported", "I don't know: I could not confirm an answer to that.")


@pytest.mark.parametrize(
    ("returned", "quoted"),
    [
        ({"order": "A17", "total": 42}, "order: A17; total: 42"),
        ([{"order": "A17", "total": 42}, {"order": "A18", "total": 19}], "order: A17; total: 42"),
    ],
)
def test_a_record_is_checked_alone_and_quoted_only_if_the_application_asks(make_agent, returned, quoted, tmp_path):
    wrong = "The total of order A17 is 19."
    orders = tool(lambda: returned, name="orders", effect="read")

    plain, answer = (
        make_agent(in_turn(calls("orders"), wrong), None, tools=[orders], settings=settings, store=tmp_path).ask(
            "Total?"
        )
        for settings in (Settings(), RAW)
    )

    assert "42" not in plain.text
    assert answer.text.startswith(f"{quoted} [1]")
    assert wrong[:-1] not in answer.text


def test_an_agent_with_no_documents_works(make_agent, tmp_path):
    agent = make_agent(in_turn(LOOKS, SHIPPED), None, tools=[Bank().lookup()], store=tmp_path / "store")

    assert agent.ask(WHERE).text == "Order A17 was shipped on 3 May [1]."


def test_a_question_for_the_documents_costs_one_more_call_and_the_first_offers_the_tools(make_agent):
    model = ScriptedModel(TRUE)

    answer = make_agent(model, tools=[Bank().lookup()]).ask(LEAVE)

    assert (answer.text, answer.citations[0].kind) == (TRUE, "document")
    assert [call.tools for call in model.calls] == [["lookup"], []]


@pytest.mark.parametrize("question", [f"{LEAVE} And where is A17?", f"Where is order A17, and {LEAVE.lower()}"])
def test_tools_and_documents_answer_together(make_agent, question):
    both = "Order A17 was shipped on 3 May [1]. Every new parent gets 16 weeks of parental leave at full pay [2]."
    model = ScriptedModel({"act": [LOOKS, f"{SHIPPED} I don't know about leave."], "generate": both})

    answer = make_agent(model, tools=[Bank().lookup()]).ask(question)

    assert (answer.text, [one.kind for one in answer.citations]) == (both, ["tool", "document"])
    assert question in model.calls[-1].prompt


def test_the_example_budget_is_enough_even_for_a_model_that_reports_no_usage(make_agent, tmp_path):
    bank, model = Bank(), Plain(replies=[LOOKS, refunds(), AIMessage(REFUNDED)])
    budget = Budget(max_iterations=3, max_tokens=8000, max_seconds=30, max_tool_calls=8)
    agent = make_agent(model, None, tools=[bank.lookup(), bank.refund()], budget=budget, store=tmp_path)

    answer = decide(agent, agent.ask("Refund order A17", principal=ADA))

    assert answer.text == "Order A17 was refunded [1]."
    assert answer.path == ("route", "act", "act", "approval", "act", "verify_citations")
    assert (answer.usage.tool_calls, len(model.replies)) == (2, 0)


def test_a_model_that_repeats_itself_is_stopped(make_agent):
    bank = Bank()
    model = ScriptedModel([refunds(amount=20), calls("refund", amount=20.0, order_id="A17")])

    answer = make_agent(model, tools=[bank.refund(approval=False)]).ask("Refund order A17")

    assert (answer.status, len(bank.requests)) == ("answered", 1)
    assert "repeated" in answer.cuts[0]


def test_a_model_that_calls_tools_for_ever_runs_out_of_budget(make_agent):
    bank, numbers = Bank(), count()
    model = ScriptedModel(lambda _: calls("lookup", order_id=f"A{next(numbers)}"))

    answer = make_agent(model, tools=[bank.lookup()], budget=Budget(max_tool_calls=3)).ask(WHERE)

    assert (answer.status, answer.reason, len(bank.requests)) == ("out_of_budget", "max_tool_calls", 3)


def test_an_order_may_be_read_again_after_a_write_and_the_old_reading_is_no_evidence(make_agent):
    bank = Bank()
    tools = [bank.lookup(), bank.refund(approval=False)]
    stale = ScriptedModel({"act": [LOOKS, refunds(), SHIPPED], "*": SHIPPED})

    assert make_agent(stale, tools=tools).ask("Refund order A17").text == DONE
    assert make_agent(in_turn(LOOKS, refunds(), LOOKS, SHIPPED), tools=tools).ask("Refund A17").usage.tool_calls == 3


@pytest.mark.parametrize("wrong", [calls("lookup", order="A17"), calls("look_up", order_id="A17")])
def test_a_bad_call_goes_back_to_the_model(make_agent, wrong):
    model = in_turn(wrong, LOOKS, SHIPPED)

    answer = make_agent(model, tools=[Bank().lookup()]).ask(WHERE)

    assert answer.text == "Order A17 was shipped on 3 May [1]."
    assert model.calls[1].messages[-1].text.startswith("Error (invalid_arguments)")


def test_repairs_are_bounded(make_agent):
    bank, model = Bank(), ScriptedModel(calls("refund", order_id="A17", amount="lots"))

    answer = make_agent(model, tools=[bank.refund()]).ask("Refund order A17")

    assert (answer.status, answer.reason, answer.text) == ("failed", "invalid_arguments", TRIED)
    assert (len(model.calls), bank.requests) == (3, [])


def test_no_model_describes_a_write_that_was_not_made(make_agent):
    bank = Bank(InvalidArguments("The amount is too high."))
    model = in_turn(together(refunds(), refunds("A18")), "Refunds are paid to the original card.")

    answer = make_agent(model, tools=[bank.refund(approval=False)]).ask("Refund order A17")

    assert answer.text == f"I could not carry out your request.\n{TRIED}"
    assert (answer.status, len(bank.requests)) == ("failed", 1)


def test_a_model_that_claims_a_write_it_never_made_is_not_believed(make_agent):
    answer = make_agent(ScriptedModel("I have refunded order A17."), tools=[Bank().refund()]).ask("Refund order A17")

    assert "A17" not in answer.text
    assert answer.effects == ()


def test_a_write_is_told_when_the_model_fails_after_it(make_agent):
    model = ScriptedModel([refunds(), ModelError("No key.", code="model_auth")])

    answer = make_agent(model, tools=[Bank().refund(approval=False)]).ask("Refund order A17")

    assert (answer.status, answer.text) == ("answered", DONE)


def test_a_write_that_returns_nothing_is_told_by_the_ledger_alone(make_agent):
    @tool(approval=False, label="the e-mail to {to}")
    def email(to: str) -> None:
        """Send the receipt."""

    answer = make_agent(in_turn(calls("email", to="a@example.org"), "It is on its way."), tools=[email]).ask("Mail it")

    assert (answer.status, answer.text) == ("answered", "I have carried out the e-mail to a@example.org.")


def test_a_write_is_told_when_the_budget_ends_after_it(make_agent):
    tools, model = [Bank().refund(approval=False)], in_turn(refunds(), refunds("A18"))

    answer = make_agent(model, tools=tools, budget=Budget(max_tool_calls=1)).ask("Refund A17 and A18")

    assert (answer.status, outcomes(answer)) == ("out_of_budget", ["succeeded"])
    assert answer.text.startswith("I have carried out part of your request.\n")


@pytest.mark.parametrize("offer", ["", "I'd be happy to help with your refund. ", "To refund it, I need a number. "])
def test_the_model_may_ask_for_what_is_missing(make_agent, offer):
    model = ScriptedModel(f"{offer}Which order do you mean?")

    answer = make_agent(model, tools=[Bank().refund()]).ask("Refund my order")

    assert (answer.status, answer.text) == ("needs_clarification", f"{offer}Which order do you mean?")


def test_only_retryable_errors_are_retried(make_agent):
    bank = Bank(Unavailable(), RateLimited(retry_after=0))
    agent = make_agent(in_turn(LOOKS, SHIPPED), tools=[bank.lookup()], settings=QUICK)

    answer = agent.ask(WHERE)

    assert (answer.text, answer.usage.tool_calls) == ("Order A17 was shipped on 3 May [1].", 3)


def test_a_wait_that_outlasts_the_budget_is_not_begun(make_agent):
    bank = Bank(RateLimited(retry_after=3600))

    answer = make_agent(in_turn(LOOKS, SHIPPED), tools=[bank.lookup()]).ask(WHERE)

    assert (answer.status, answer.reason, len(bank.requests)) == ("failed", "rate_limited", 1)
    assert answer.text.startswith("A service that I need is not available")


def test_a_failure_is_told_beside_an_answer_and_without_its_message(make_agent):
    model = ScriptedModel({"act": [calls("lookup", order_id="B1"), "I don't know."], "generate": TRUE})

    answer = make_agent(model, tools=[Bank().lookup()]).ask(LEAVE)

    assert answer.text == f"{TRUE}\n\nI looked, and did not find what was asked for."


def test_the_breaker_spares_a_service_that_is_down(make_agent):
    bank = Bank(*(Unavailable() for _ in range(20)))
    agent = make_agent(in_turn(LOOKS, ""), tools=[bank.lookup()], settings=QUICK)

    answers = [agent.ask(WHERE) for _ in range(3)]

    assert [(answer.reason, answer.usage.tool_calls) for answer in answers] == [
        ("unavailable", 4),
        ("circuit_open", 1),
        ("circuit_open", 0),
    ]


@pytest.mark.parametrize("bug", [KeyError("db password"), UsageError("db password"), TimeoutError("db password")])
def test_a_bug_is_not_retried_and_only_the_trace_has_its_cause(make_agent, bug):
    bank = Bank(bug)
    agent = make_agent(in_turn(LOOKS), tools=[bank.lookup()])

    answer = agent.ask(WHERE)

    assert (answer.status, answer.reason, len(bank.requests)) == ("failed", "internal_error", 1)
    assert "password" not in answer.model_dump_json()
    assert "db password" in agent.trace(answer.run_id).dumps()


def test_forbidden_is_neither_retried_nor_worked_around(make_agent):
    bank, model = Bank(Forbidden()), ScriptedModel(together(LOOKS, refunds()))

    answer = make_agent(model, tools=[bank.lookup(), bank.refund(approval=False)]).ask(WHERE)

    assert (answer.status, answer.reason, len(model.calls), bank.requests) == ("abstained", "forbidden", 1, ["A17"])


def test_a_tool_that_the_asker_may_not_use_is_neither_shown_nor_called(make_agent):
    bank, model = Bank(), ScriptedModel(refunds())

    answer = make_agent(model, tools=[bank.lookup(), bank.refund(roles=["staff"])]).ask("Refund A17", principal=ADA)

    assert (model.calls[0].tools, answer.reason, bank.requests) == (["lookup"], "forbidden", [])


@pytest.mark.parametrize("approval", [True, False])
def test_a_rule_on_the_arguments_holds_before_anyone_is_asked(make_agent, approval):
    bank = Bank()
    refund = bank.refund(approval=approval, allow=lambda amount, ctx: amount < 10 and ctx.principal == ADA)

    answer = make_agent(in_turn(refunds()), tools=[refund]).ask("Refund A17", principal=ADA)

    assert (answer.reason, answer.pending, answer.effects, bank.requests) == ("forbidden", None, (), [])


def test_a_rule_that_hears_nothing_leaves_no_write_in_doubt(make_agent):
    def silent():
        raise OutcomeUnknown()

    answer = make_agent(in_turn(refunds()), tools=[Bank().refund(allow=silent)], settings=QUICK).ask("Refund A17")

    assert (answer.status, answer.reason, answer.effects) == ("failed", "unavailable", ())


@pytest.mark.parametrize("api", APIS)
def test_each_providers_own_tool_calling_drives_the_loop(make_agent, api, tmp_path):
    with Provider(Say(tool=("refund", '{"order_id": "A17", "amount": 20}')), REFUNDED) as provider:
        answer = make_agent(
            provider.model(api),
            None,
            tools=[Bank().refund(approval=False)],
            settings=Settings(check="local"),
            store=tmp_path,
        ).ask("Refund order A17")

    assert (answer.text, answer.cuts) == ("Order A17 was refunded [1].", ())
    assert REFUNDED in json.dumps(provider.exchanges[1].body)


def test_no_document_reaches_a_prompt_that_can_choose_a_tool(make_agent, handbook):
    @tool(effect="read")
    def search(query: str) -> list[Passage]:
        """Search the handbook."""
        return handbook.search(query, k=1)

    script = {"act": ["", calls("search", query=LEAVE), "Found it.", ""], "generate": TRUE, "*": "{}"}
    model, asker = ScriptedModel(script), Principal(id="reader")
    agent = make_agent(model, tools=[search, Bank().refund()])

    answers = [agent.ask(LEAVE, thread_id="t", principal=asker) for _ in range(2)]
    agent.ask(LEAVE, history=[("user", LEAVE), ("assistant", TRUE)])

    assert [answer.text for answer in answers] == [TRUE, TRUE]
    assert [call.prompt for call in model.calls if call.tools and "16 weeks" in call.prompt] == []


def test_what_a_tool_said_earlier_is_there_for_a_follow_up(make_agent):
    model = in_turn(LOOKS, SHIPPED)
    agent = make_agent(model, tools=[Bank().lookup()])

    agent.ask("Where is my last order?", thread_id="follow-up")
    agent.ask("And when was it sent?", thread_id="follow-up")

    assert "Order A17 was shipped" in model.calls[2].prompt


def test_a_write_is_remembered_in_a_history_whose_sources_are_left_out(make_agent):
    model = ScriptedModel("Which order do you mean?")
    history = [("user", "Refund order A17"), ("assistant", f"{TRUE}\nDone: as the passage says [1].\n\n{DONE}")]

    make_agent(model, tools=[Bank().refund()]).ask("And the other one?", history=history)

    assert model.calls[0].messages[2].text == f"(An answer from the documents.)\n{DONE}"


def web(queries, *faults):
    faults = list(faults)

    @tool(effect="read")
    def web_search(query: str) -> list[Passage]:
        queries.append(query)
        if faults:
            raise faults.pop()
        text, url = "Canberra is the capital of Australia.", "https://example.org/canberra"
        return [Passage(id="web:1", kind="web", doc_id=url, uri=url, title="Canberra", text=text, start=0, end=37)]

    web_search.card = web_search.card.replace(fallback=True)
    return web_search


@pytest.mark.parametrize("written", [False, True])
def test_the_web_is_searched_only_when_the_documents_have_nothing(make_agent, written):
    model = ScriptedModel({"generate": [TRUE, "Canberra is the capital of Australia [1]."], "*": "{}"})
    agent = make_agent(model if written else None, tools=[web(queries := [])])

    known, unknown = agent.ask(LEAVE), agent.ask("What is the capital of Australia?")

    assert (known.citations[0].kind, queries) == ("document", ["What is the capital of Australia?"])
    assert (unknown.text, unknown.citations[0].kind) == ("Canberra is the capital of Australia [1].", "web")
    assert not any(call.tools for call in model.calls)


def test_a_web_search_that_fails_or_does_not_help_ends_in_a_refusal(make_agent):
    agent = make_agent(tools=[web(queries := [], Forbidden())])

    failed, useless = (agent.ask("Who painted the Mona Lisa?") for _ in range(2))

    assert (failed.status, useless.status, len(queries)) == ("abstained", "abstained", 2)
    assert TRIED in failed.text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": None, "tools": [Bank().lookup()]}, "name one with model="),
        ({"tools": [Bank().lookup(), Bank().lookup()]}, "Two tools are called lookup"),
        ({"tools": Bank().lookup()}, "is a list"),
        ({"hand_off": Bank().lookup()}, "asks for `order_id`"),
    ],
)
def test_tools_that_cannot_work_are_refused_at_once(handbook, options, cause):
    with pytest.raises(UsageError, match=cause):
        Agent(handbook, **{"model": ScriptedModel(""), "settings": Settings(), **options})
