"""Reasoning and JSON inside a reply's text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.language_models import FakeListChatModel

from cragline.models.chat import ChatModel
from cragline.models.chat.thinking import ThinkingFilter
from cragline.testing import ScriptedModel
from tests.models.chat.calls import SCHEMA, complete, failure
from tests.vendors import Provider, Say

THOUGHTS = {
    "<think>Hmm, 9 < 10.</think>\n\nThirty days.": "Thirty days.",
    "<THINKING>Hmm.</THINKING>Thirty days.": "Thirty days.",
    "Thirty <think>or sixty?</think>days.": "Thirty days.",
    "<think>I never stop": "",
    "<think>I nearly stop</thi": "",
    "Thirty days.<think>Or is it": "Thirty days.",
    "Use <thing> if a <th": "Use <thing> if a <th",
}


@pytest.mark.parametrize(("written", "answer"), THOUGHTS.items())
def test_thoughts_sent_letter_by_letter_reach_nobody(written, answer):
    pieces = []
    reply = complete(FakeListChatModel(responses=[written]), pieces.append)
    assert reply.text == "".join(pieces) == answer


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from(sorted(THOUGHTS)), st.lists(st.integers(0, 45)), st.booleans())
def test_the_answer_does_not_depend_on_where_the_stream_is_split(written, cuts, hold):
    thinking, cuts = ThinkingFilter(hold=hold), [0, *sorted(cuts), None]
    pieces = [thinking.feed(written[cuts[i] : cuts[i + 1]]) for i in range(len(cuts) - 1)]
    assert "".join(pieces) + thinking.flush() == THOUGHTS[written]


def test_a_model_whose_template_opens_the_block_is_held_back_until_it_closes():
    pieces = []
    with Provider("Let me see.</think>Thirty days.") as provider:
        complete(ChatModel("ollama:deepseek-r1:8b", base_url=provider.url), pieces.append)
    assert pieces == ["Thirty", " days", "."]


def test_a_block_that_only_closes_is_dropped_and_expected_from_then_on():
    chat, pieces = ChatModel(ScriptedModel("Let me see.</think>Thirty days.")), []
    assert complete(chat).text == "Thirty days."
    assert complete(chat, pieces.append).text == "".join(pieces) == "Thirty days."


def test_thoughts_alone_are_no_reply_when_the_stream_breaks():
    with Provider(Say("<think>Let me see about that", fault="drop", after=5)) as provider:
        assert failure(provider.model("completions")).code == "model_unavailable"


@pytest.mark.parametrize(
    "written",
    [
        '{"route": "faq"}',
        'Sure! {Here} it is:\n```json\n{"route": "faq"}\n```\nAnything else?',
        '```\n{"route": "faq"}',
        'The answer is {"route": "faq"}, not {"route": "search"}.',
        '<think>{"route": "search"}</think>{"route": "faq"}',
        "{route: 'faq',}",
        '{"route": "faq"',
        '[{"route": "faq"}]',
    ],
)
def test_an_object_is_found_however_it_is_wrapped_or_broken(written):
    assert complete(ScriptedModel(written), reply_schema=SCHEMA).data == {"route": "faq"}


@pytest.mark.parametrize("written", ["", "I cannot say.", "[1, 2]", "{", '{"a":' * 1500], ids=lambda text: text[:12])
def test_no_object_is_made_out_of_nothing(written):
    assert complete(ScriptedModel(written), reply_schema=SCHEMA, cap=9000).data is None


@pytest.mark.parametrize("written", ['{"a": NaN}', '{"a": 1e999}', r'{"a": "\ud83d"}', '{"a":' * 300 + "1" + "}" * 300])
def test_a_reply_survives_the_journal_whatever_the_model_wrote(written):
    reply = complete(ScriptedModel(written), reply_schema=SCHEMA, cap=9000)
    assert type(reply).model_validate_json(reply.model_dump_json()) == reply


def test_half_of_an_emoji_is_replaced():
    with Provider("Thanks \ud83d") as provider:
        assert complete(provider.model("completions")).text == "Thanks \ufffd"
