import pytest

from cragline import Budget, Document, Principal, Retriever
from cragline.extending import policy
from cragline.techniques import Compression, HyDE, IterRetGen, WholeCollection
from cragline.testing import ScriptedModel

EXPECTING = "My wife is expecting. How long can I stay home?"
LAPTOPS = "How often are laptops replaced?"
REPLACED = "Laptops are replaced every three years [1]."


def test_all_of_a_small_collection_reaches_the_writer_and_the_answer_is_checked(make_agent, handbook):
    model = ScriptedModel([f"{REPLACED} Laptops are painted gold [1].", "I don't know."])

    answer = make_agent(model, extensions=[WholeCollection(), HyDE()]).ask(LAPTOPS)

    assert (answer.text, answer.usage.iterations) == (REPLACED, 0)
    assert "retrieve" not in answer.path
    assert all(words in model.calls[0].prompt for words in ("Edinburgh", "custom-made", "doctor's note", "v2.3.1"))
    assert model.calls[0].prompt.count("<source ") == model.calls[0].prompt.count(" whole=")


def test_it_stays_whole_after_a_further_search_and_undoes_no_compression(make_agent):
    iterating, compressing = ScriptedModel(REPLACED), ScriptedModel(REPLACED)

    make_agent(iterating, extensions=[IterRetGen(), WholeCollection()]).ask(LAPTOPS)
    make_agent(compressing, extensions=[Compression(ratio=0.1), WholeCollection()]).ask(LAPTOPS)

    assert all("Edinburgh" in call.prompt and "custom-made" in call.prompt for call in iterating.calls)
    assert len(compressing.calls[0].prompt) < len(iterating.calls[0].prompt) / 2


def test_the_grader_refuses_nothing_that_the_writer_could_answer(make_agent):
    model = ScriptedModel(["Every new parent gets 16 weeks of parental leave at full pay."])

    assert "16 weeks" in make_agent(model, extensions=[WholeCollection()]).ask(EXPECTING).text


def test_only_what_the_asker_may_read_counts_towards_the_size_and_reaches_the_prompt(make_agent, knowledge):
    knowledge.upsert([Document(id="minutes", text="The board met in secret. " * 200)], roles=["board"])
    model = ScriptedModel(REPLACED)
    agent = make_agent(model, knowledge, extensions=[WholeCollection(max_bytes=3000)])
    director, it = Principal(roles=["board"]), knowledge.search(LAPTOPS)[0].doc_id

    assert "retrieve" not in agent.ask(LAPTOPS).path
    assert "retrieve" in agent.ask(LAPTOPS, principal=director).path
    assert "retrieve" not in agent.ask(LAPTOPS, principal=director, where={"doc_id": it}).path
    assert "secret" not in model.calls[0].prompt
    assert "Edinburgh" not in model.calls[2].prompt


def test_erasing_a_document_that_was_only_in_the_prompt_erases_the_run(make_agent, knowledge):
    knowledge.upsert([Document(id="note", text="Ana keeps bees.")])
    make_agent(ScriptedModel(REPLACED), knowledge, extensions=[WholeCollection()]).ask(LAPTOPS)

    assert knowledge.forget("note").runs == 1


def test_policies_still_decide(make_agent):
    @policy("evidence")
    def no_refunds(question, passages):
        return [passage for passage in passages if "refund" not in passage.doc_id]

    @policy("grade")
    def no_family(question, passages):
        return "incorrect" if "wife" in question else None

    model = ScriptedModel([REPLACED])
    agent = make_agent(model, extensions=[WholeCollection(), no_refunds, no_family])

    assert (agent.ask(LAPTOPS).text, agent.ask(EXPECTING).status) == (REPLACED, "abstained")
    assert "Edinburgh" in model.calls[0].prompt
    assert "Gift cards" not in model.calls[0].prompt


def test_a_prompt_that_must_be_cut_keeps_the_best_and_says_so(make_agent):
    agent = make_agent(ScriptedModel(REPLACED), extensions=[WholeCollection()], budget=Budget(max_tokens=900))

    answer = agent.ask(LAPTOPS)

    assert answer.text == REPLACED
    assert "to fit max_tokens" in answer.cuts[0]


@pytest.mark.parametrize("has_own_retriever", [False, True])
def test_with_no_chat_model_or_no_catalogue_it_searches_as_usual(make_agent, handbook, tmp_path, has_own_retriever):
    with Retriever(lambda query, principal: [Document(id="it", text=REPLACED[:-5] + ".")], store=tmp_path) as own:
        parts = (ScriptedModel(REPLACED), own) if has_own_retriever else (None, handbook)
        answer = make_agent(*parts, extensions=[WholeCollection()]).ask(LAPTOPS)

    assert (answer.text, answer.usage.iterations) == (REPLACED, 1)
