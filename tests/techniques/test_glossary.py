import pytest
from pydantic import ValidationError

from cragline import replay
from cragline.techniques import Glossary
from cragline.testing import ScriptedModel

GLOSSARY = Glossary(terms={"PTO": "paid holiday", "VPN": "secure tunnel", "IT": "sick leave", "NPL": "parental leave"})
HOLIDAY = "Full-time employees get 28 days of paid holiday a year, on top of public holidays [1]."


@pytest.mark.parametrize(
    ("question", "says", "told"),
    [
        ("How much PTO do I get?", "28 days", 'I read "PTO" as "paid holiday".'),
        ("how long is npl", "16 weeks", 'I read "NPL" as "parental leave".'),
        ("Where is the Secure Tunnel required?", "outside the office", 'I read "secure tunnel" as "VPN".'),
    ],
)
def test_a_question_is_put_in_the_documents_wording_whichever_that_is(make_agent, question, says, told):
    answer = make_agent(extensions=[GLOSSARY]).ask(question)

    assert (answer.status, answer.cuts) == ("answered", (told,))
    assert says in answer.text


def test_the_writer_is_asked_in_the_documents_wording(make_agent):
    model = ScriptedModel([HOLIDAY])

    assert make_agent(model, extensions=[GLOSSARY]).ask("How much PTO do I get?").text == HOLIDAY
    assert "Question: How much paid holiday do I get?" in model.calls[0].prompt


@pytest.mark.parametrize(
    "question",
    [
        "Where is the VPN required?",
        "Is it paid in full?",
        "Is PTO paid holiday?",
        "What is a LAPTOP?",
        "What is PTO-123?",
    ],
)
def test_the_documents_own_wording_an_ordinary_word_or_both_wordings_are_left_alone(make_agent, question):
    assert make_agent(extensions=[GLOSSARY]).ask(question).cuts == ()


def test_a_swap_cannot_make_a_question_too_long_to_search_for(make_agent):
    glossary = Glossary(terms={"PTO": "zzz " * 49})

    assert make_agent(extensions=[glossary]).ask("PTO " * 120).status == "abstained"


def test_a_redacted_trace_hides_the_terms_and_replays(make_agent):
    agent = make_agent(extensions=[GLOSSARY])
    trace = agent.trace(agent.ask("How much PTO do I get?").run_id).redacted(lambda text: text.replace("PTO", "XYZ"))

    assert "PTO" not in trace.dumps()
    assert replay(trace).same


def test_an_empty_term_is_refused():
    with pytest.raises(ValidationError):
        Glossary(terms={" ": "nothing"})
