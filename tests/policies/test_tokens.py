import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers

from cragline.core.chat import Message, Price, ToolCall
from cragline.policies.tokens import cost, likely_input_tokens, likely_tokens, most_input_tokens, most_tokens
from tests.models.chat.calls import REFUND, SCHEMA, request

quick = settings(derandomize=True, deadline=None, database=None)
texts = st.text(st.characters(codec="utf-8") | st.sampled_from("ﷺ㌀½क़𝐀é\u0344退7 "))


def worst_tokenizer(normalizer):
    """Knows no merges, so that every byte is a token."""
    tokenizer = Tokenizer(models.BPE({f"<0x{byte:02X}>": byte for byte in range(256)}, [], byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence(normalizer)
    return tokenizer


WORST = [worst_tokenizer(normalizer) for normalizer in ([], [normalizers.NFC()], [normalizers.NFKC()])]


@quick
@given(texts)
def test_no_tokenizer_makes_more_tokens_than_the_bound(text):
    assert max(len(tokenizer.encode(text)) for tokenizer in WORST) <= most_tokens(text)


@quick
@given(texts, texts)
def test_the_bounds_of_the_parts_add_up(first, second):
    assert most_tokens(first + second) == most_tokens(first) + most_tokens(second)


@pytest.mark.parametrize(("text", "most"), [("", 0), ("refund", 6), ("退款", 6), ("ﷺ", 33), ("𝐀", 4), ("\ud83d", 3)])
def test_the_bound_is_the_bytes_of_the_longest_normal_form(text, most):
    assert most_tokens(text) == most


def test_a_plain_request_has_a_modest_overhead():
    assert most_input_tokens(request()) == 112 + len("Be brief.How long do refunds take?")


def test_everything_that_is_sent_is_reserved():
    call = ToolCall(id="c1", name="refund", arguments={"note": "x" * 1000})
    called = (*request().messages, Message(role="assistant", content="", tool_calls=(call,)))
    long_tool, long_schema = REFUND.replace(description="x" * 1000), SCHEMA | {"description": "x" * 1000}
    for larger in (request(messages=called), request(tools=(long_tool,)), request(reply_schema=long_schema)):
        assert most_input_tokens(larger) > most_input_tokens(request()) + 1000
        assert likely_input_tokens(request()) + 100 < likely_input_tokens(larger) < most_input_tokens(larger)


@pytest.mark.parametrize(("text", "likely"), [("Refunds take thirty days.", 5), ("退款需要三十天", 7), ("| 4471 |", 6)])
def test_the_estimate_minds_chinese_and_digits(text, likely):
    assert likely_tokens(text) == likely


@pytest.mark.parametrize(
    ("cached_input", "cached", "dollars"),
    [(None, 400, 0.003), (0.5, 0, 0.003), (0.5, 400, 0.0024), (0.5, 9999, 0.0015)],
)
def test_cached_tokens_are_a_part_of_the_input_at_their_own_price(cached_input, cached, dollars):
    assert cost(Price(input=2, output=10, cached_input=cached_input), 1000, 100, cached) == pytest.approx(dollars)
