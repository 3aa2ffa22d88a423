"""A cheap model, a strong one and a fallback. `make_agent` replays every run."""

import pytest

from cragline import Budget, ChatModel, Price, Settings, UsageError, tool
from cragline.core.budget import Spend
from cragline.testing import ScriptedModel
from tests.judges import honest
from tests.vendors import Provider, Refuse, Say

LEAVE = "How many weeks of parental leave do I get?"
HARD = "How long is the parental leave which a new parent who adopts a child gets at full pay?"
RIGHT = "New parents get 16 weeks of parental leave at full pay [1]."
WRONG = "New parents get 26 weeks of parental leave at full pay [1]."
CHEAP, DEAR = Price(input=0.1, output=0.4), Price(input=10, output=40)


def script(*written, **others):
    return ScriptedModel({"generate": list(written), "verify": honest({"16 weeks": "16 weeks"}), "*": "{}", **others})


def purposes(model):
    return [call.purpose for call in model.calls if call.purpose in ("generate", "repair")]


def priced(make_agent, cheap, strong, **options):
    return make_agent(ChatModel(cheap, price=CHEAP), strong_model=ChatModel(strong, price=DEAR), **options)


def test_a_simple_question_goes_to_the_cheap_model_and_a_hard_one_to_the_strong(make_agent):
    cheap, strong = script(RIGHT), script(RIGHT)
    agent = priced(make_agent, cheap, strong)

    assert agent.ask(LEAVE).text == RIGHT
    assert (purposes(cheap), purposes(strong)) == (["generate"], [])
    assert agent.ask(HARD).text == RIGHT
    assert (purposes(cheap), purposes(strong)) == (["generate"], ["generate"])


@pytest.mark.parametrize("failed", [WRONG, "I don't know."])
def test_what_the_cheap_model_fails_at_is_written_again_and_each_is_paid_its_own_price(make_agent, failed):
    agent = priced(make_agent, script(failed), script(RIGHT))

    answer = agent.ask(LEAVE)

    assert (answer.text, answer.cuts) == (RIGHT, ())
    chats = [call for call in agent.trace(answer.run_id).calls if call.kind == "chat"]
    dear = [call.spend for call in chats if call.request["purpose"] == "generate"][1]
    cheap = sum((call.spend for call in chats if call.spend is not dear), Spend())
    dollars = cheap.input_tokens * 0.1 + cheap.output_tokens * 0.4 + dear.input_tokens * 10 + dear.output_tokens * 40
    assert answer.usage.cost_usd == pytest.approx(dollars / 1e6)


def test_a_draft_that_has_been_shown_is_only_repaired_by_the_strong_model(make_agent):
    cheap, strong = script(f"{RIGHT} They also get 9 ponies [1]."), script(repair="")

    assert priced(make_agent, cheap, strong).ask(LEAVE).text == RIGHT
    assert (purposes(cheap), purposes(strong)) == (["generate"], ["repair"])


def test_a_strong_model_that_does_not_fit_the_budget_is_not_asked(make_agent):
    cheap, strong = script(WRONG, repair=RIGHT), script()

    answer = priced(make_agent, cheap, strong, budget=Budget(max_cost_usd=0.002)).ask(LEAVE)

    assert (answer.text, strong.calls) == (RIGHT, [])
    assert "The strong model was not used, because of max_cost_usd." in answer.cuts


def test_a_provider_that_is_down_gives_way_at_once_and_is_then_left_alone(make_agent):
    settings = Settings.model_validate({"retry": {"outages": 2}, "check": "local"})
    with Provider(Refuse(503)) as down, Provider(RIGHT) as up:
        agent = make_agent(down.model("completions"), fallback_model=up.model("anthropic"), settings=settings)
        answers = [agent.ask(LEAVE) for _ in range(3)]

    assert [answer.text for answer in answers] == [RIGHT] * 3
    assert answers[2].cuts == ("Another chat model wrote the answer, because the first was down.",)
    assert (len(down.exchanges), [answer.usage.model_calls for answer in answers]) == (2, [2, 2, 1])
    last = up.exchanges[-1]
    assert answers[2].usage.cost_usd == pytest.approx((last.input_tokens * 1 + last.output_tokens * 5) / 1e6)


def test_a_provider_that_hangs_is_hung_up_on(make_agent):
    with Provider(Say(RIGHT, fault="stall")) as slow:
        settings = Settings(fallback_seconds=1)
        answer = make_agent(slow.model("completions"), fallback_model=script(RIGHT), settings=settings).ask(LEAVE)

        assert answer.text == RIGHT
        assert all(exchange.hung_up.wait(10) for exchange in slow.exchanges)


def test_the_choice_of_a_tool_falls_back_too(make_agent):
    @tool(effect="read")
    def balance() -> str:
        """The asker's days of leave."""

    spare = script(RIGHT, act="I don't know.")

    assert make_agent(ScriptedModel(ConnectionError()), fallback_model=spare, tools=[balance]).ask(LEAVE).text == RIGHT
    assert [call.purpose for call in spare.calls] == ["act", "generate"]


def test_a_wrong_key_is_not_hidden_by_the_fallback(make_agent):
    with Provider(Refuse(401)) as refusing:
        assert make_agent(refusing.model("completions"), fallback_model=script()).ask(LEAVE).reason == "model_auth"


def test_a_cost_limit_that_is_set_later_needs_a_price_too(make_agent):
    agent = make_agent(script())
    with pytest.raises(UsageError, match="price of ScriptedModel is not known"):
        agent.with_settings(agent.settings.replace(budget=Budget(max_cost_usd=0.01)))


def test_a_cost_limit_needs_every_models_price(make_agent):
    with pytest.raises(UsageError, match="price of ScriptedModel is not known"):
        make_agent(script(), price=CHEAP, fallback_model=script(), budget=Budget(max_cost_usd=1))
