import asyncio
import subprocess
import sys
import threading
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import partial
from typing import Annotated

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import AfterValidator, BaseModel, Field

from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.core.record import digest
from cragline.core.tools import ApprovalTerms, Reconciliation, ToolCard, ToolResult
from cragline.tools import (
    Approval,
    Forbidden,
    InvalidArguments,
    NotFound,
    OutcomeUnknown,
    RateLimited,
    Reconciled,
    ToolContext,
    Unavailable,
    tool,
)
from tests.tools.calling import call, context

ANN = Principal(id="ann", roles=["customer"])
REFUND = {"order_id": "A17", "amount": 10}


def refund(order_id: str, amount: Annotated[float, Field(gt=0)], ctx: ToolContext, reason: str = "none given") -> str:
    """Refund an order.

    Args:
        order_id: As printed on
            the receipt.
    """
    return f"Refunded {amount} of {order_id} for {ctx.principal.id} with {ctx.idempotency_key}."


class Speed(Enum):
    SLOW = "slow"


class Address(BaseModel):
    town: str


def ship(to: Address, on: date, price: Decimal, tags: set[str], speed: Speed = Speed.SLOW, note: str = None):  # noqa: RUF013
    return repr((to, on, price, sorted(tags), speed, note))


SHIP = {"to": {"town": "Ely"}, "on": "2027-01-02", "price": "9.50", "tags": ["b", "a"]}


@pytest.fixture
def never():
    released = threading.Event()
    yield released.wait
    released.set()


def test_the_schema_comes_from_the_signature_and_docstring_and_hides_the_context():
    card = tool(refund).card
    assert (card.name, card.description) == ("refund", "Refund an order.")
    assert card.parameters == {
        "type": "object",
        "additionalProperties": False,
        "required": ["order_id", "amount"],
        "properties": {
            "order_id": {"type": "string", "description": "As printed on the receipt."},
            "amount": {"type": "number", "exclusiveMinimum": 0},
            "reason": {"type": "string", "default": "none given"},
        },
    }
    assert ToolCard.model_validate_json(card.model_dump_json()) == card


@pytest.mark.parametrize("made", [tool(refund), tool()(refund), tool(timeout=3)(refund)])
def test_a_tool_that_does_not_say_is_a_write_that_needs_approval(made):
    assert (made.card.effect, made.card.approval, made.card.idempotent) == ("write", True, False)


def test_the_function_gets_the_asker_and_the_key_from_the_context():
    assert call(tool(refund), ANN, **REFUND).text == "Refunded 10.0 of A17 for ann with key-1."


def test_the_function_gets_the_types_that_it_declares():
    expected = (Address(town="Ely"), date(2027, 1, 2), Decimal("9.5"), ["a", "b"], Speed.SLOW, None)
    assert call(tool(ship), **SHIP).text == repr(expected)


def test_a_tool_can_still_be_called_as_its_function():
    assert tool(refund)("A1", 2, context(ANN)) == "Refunded 2 of A1 for ann with key-1."


def test_what_a_partial_has_bound_is_hidden_from_the_model():
    fixed = tool(partial(refund, order_id="B2"))
    assert "B2" not in fixed.card.model_dump_json()
    assert call(fixed, amount=1).text.startswith("Refunded 1.0 of B2")


def test_a_parameter_may_have_any_name_and_so_may_the_context():
    def odd(schema: str, _id: int, model_config: str, who: "ToolContext | None" = None):
        return [schema, _id, model_config, who.principal.id]

    assert call(tool(odd), ANN, schema="s", _id=1, model_config="m").text == "s\n1\nm\nann"


@pytest.mark.parametrize(
    ("function", "base", "variant"),
    [
        (refund, REFUND, {"amount": 10.0}),
        (refund, REFUND, {"amount": "10.00"}),
        (refund, REFUND, {"reason": "none given"}),
        (ship, SHIP, {"price": 9.5}),
        (ship, SHIP, {"tags": ["a", "b", "a"], "speed": "slow", "note": None}),
    ],
)
def test_calls_that_mean_the_same_have_the_same_canonical_arguments(function, base, variant):
    assert digest(tool(function).validate(base | variant)) == digest(tool(function).validate(base))


def test_a_decimal_keeps_digits_that_a_float_would_lose():
    assert "Decimal('0.12345678901234567891')" in call(tool(ship), **SHIP | {"price": "0.123456789012345678910"}).text


@tool
def anything(value):
    return value


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(JSON)
def test_any_json_is_refused_or_has_a_stable_form_that_means_the_same(value):
    try:
        canonical = anything.validate({"value": value})
    except InvalidArguments as error:
        assert "finite" in str(error) or "NUL" in str(error)
    else:
        assert canonical == {"value": value}
        assert digest(anything.validate(canonical)) == digest(canonical)


def nested(depth):
    return [nested(depth - 1)] if depth else []


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ({"order_id": "A17"}, "amount: Field required. The arguments of this tool are: order_id, amount, reason."),
        (REFUND | {"amount": -1}, "amount: Input should be greater than 0"),
        (REFUND | {"amount": "NaN"}, "finite"),
        (REFUND | {"amount": float("inf")}, "finite"),
        (REFUND | {"ctx": {"principal": {"id": "root"}}}, "ctx: Extra inputs are not permitted"),
        (REFUND | {"field_0": "B2"}, "field_0: Extra inputs are not permitted"),
        (REFUND | {"reason": "\ud800"}, "plain text"),
        (REFUND | {"reason": "x" * 200_000}, "send less"),
        (REFUND | {"reason": nested(100)}, "flatten"),
        ([1], "one JSON object"),
    ],
)
def test_invalid_arguments_say_what_to_mend(raw, message):
    with pytest.raises(InvalidArguments) as raised:
        tool(refund).validate(raw)
    assert message in str(raised.value)


def test_an_unknown_field_of_a_nested_model_is_refused():
    with pytest.raises(InvalidArguments, match=r"to\.street"):
        tool(ship).validate(SHIP | {"to": {"town": "Ely", "street": "High"}})


def test_a_validator_that_would_change_an_approved_amount_is_refused():
    def pay(cents: Annotated[int, AfterValidator(lambda dollars: dollars * 100)]): ...

    with pytest.raises(UsageError, match="what is approved"):
        tool(pay).validate({"cents": 5})


def generator():
    yield


def impersonate(asker: Principal): ...


def opaque(lock: threading.Thread): ...


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (refund, {"effect": "readonly"}, "`effect` cannot be 'readonly'"),
        (refund, {"timeout": 0}, "`timeout` cannot be 0"),
        (refund, {"timeout": None}, "`timeout` cannot be None"),
        (refund, {"idempotant": True}, "no option `idempotant`"),
        (refund, {"approval": None}, "`approval` is True, False"),
        (refund, {"allow": lambda order: True}, "any of: order_id, amount, reason, ctx"),
        (refund, {"allow": True}, "must be a function"),
        (refund, {"effect": "read", "reconcile": lambda: None}, "nothing to reconcile"),
        (lambda: 1, {}, "`name` cannot be '<lambda>'"),
        (lambda *rest: 1, {"name": "f"}, "by name"),
        (generator, {}, "is a generator"),
        (impersonate, {}, "ctx.principal"),
        (opaque, {}, "No schema can be made for opaque"),
        ("refund", {}, "made from a function"),
        (anything, {"effect": "read"}, "a tool already"),
    ],
)
def test_a_mistake_in_the_declaration_is_found_at_once(source, options, message):
    with pytest.raises(UsageError) as raised:
        tool(source, **options)
    assert message in str(raised.value)


def test_roles_hide_a_tool_and_are_checked_again_at_the_call():
    staff_only = tool(refund, roles="support")
    assert staff_only.card.open_to(Principal(roles=["hr", "support"]))
    assert not staff_only.card.open_to(Principal(roles=["s"]))
    for step in (staff_only.authorize, staff_only.call):
        with pytest.raises(Forbidden):
            asyncio.run(step(REFUND, context(ANN)))


async def own_small_orders(order_id, amount, ctx):
    return {"A17": "ann"}.get(order_id) == ctx.principal.id and amount <= 50


@pytest.mark.parametrize("change", [{"order_id": "B2"}, {"amount": 51}])
def test_a_rule_on_the_arguments_and_the_asker_can_forbid_a_call(change):
    guarded = tool(refund, allow=own_small_orders)
    assert call(guarded, ANN, **REFUND).text.startswith("Refunded")
    with pytest.raises(Forbidden):
        call(guarded, ANN, **REFUND | change)


def test_a_rule_that_forgets_to_answer_allows_nothing():
    with pytest.raises(Forbidden):
        call(tool(refund, allow=lambda: None), **REFUND)


@pytest.mark.parametrize(
    ("options", "terms"),
    [
        ({}, ApprovalTerms()),
        ({"effect": "read"}, None),
        ({"effect": "read", "approval": True}, ApprovalTerms()),
        ({"approval": False}, None),
        ({"approval": lambda amount: amount > 10}, None),
        ({"approval": lambda **given: given["amount"] >= 10}, ApprovalTerms()),
        ({"approval": lambda: None}, ApprovalTerms()),
        ({"approval": Approval(roles=["boss"], expires_after=60)}, ApprovalTerms(roles=("boss",), expires_after=60)),
        ({"approval": Approval(when=lambda ctx: "customer" not in ctx.principal.roles, roles=["boss"])}, None),
    ],
)
def test_the_approval_rule_says_which_calls_wait_and_for_whom(options, terms):
    assert asyncio.run(tool(refund, **options).approval(REFUND, context(ANN))) == terms


def raising(error):
    def fail():
        raise error

    return fail


@pytest.mark.parametrize(
    ("reconcile", "finding"),
    [
        (
            lambda ctx: Reconciled.happened(ctx.idempotency_key),
            Reconciliation(state="happened", result={"text": "key-1"}),
        ),
        (lambda: Reconciled.never(), Reconciliation(state="never")),
        (lambda: Reconciled.unknown(), Reconciliation(state="unknown")),
        (lambda: None, Reconciliation(state="unknown")),
        (raising(NotFound()), Reconciliation(state="unknown")),
        (None, Reconciliation(state="unknown")),
    ],
)
def test_reconciling_is_unknown_unless_the_backend_is_sure(reconcile, finding):
    assert asyncio.run(tool(refund, reconcile=reconcile).reconcile(REFUND, context())) == finding


def test_false_from_reconcile_is_not_taken_for_never():
    with pytest.raises(UsageError, match="must return Reconciled"):
        asyncio.run(tool(refund, reconcile=lambda: False).reconcile(REFUND, context()))


def test_a_rule_that_hangs_is_given_up_on(never):
    slow = tool(refund, allow=lambda: never(), reconcile=lambda: never(), timeout=0.02)
    assert asyncio.run(slow.reconcile(REFUND, context())) == Reconciliation(state="unknown")
    with pytest.raises(Unavailable):
        call(slow, **REFUND)


async def deaf():
    try:
        await asyncio.Future()
    except asyncio.CancelledError:
        await asyncio.Future()


@pytest.mark.parametrize(("effect", "error"), [("read", Unavailable), ("write", OutcomeUnknown)])
def test_a_time_out_is_unavailable_for_a_read_and_unknown_for_a_write(effect, error, never):
    for function in (lambda: never(), deaf):
        with pytest.raises(error):
            call(tool(function, name="slow", effect=effect, timeout=0.02))


def test_hung_functions_do_not_starve_the_next_call(never):
    hung = tool(lambda: never(), name="hung", timeout=0.02)

    async def crowd():
        await asyncio.gather(*(hung.call({}, context()) for _ in range(64)), return_exceptions=True)
        return await tool(lambda: "here", name="quick").call({}, context())

    assert asyncio.run(crowd()).text == "here"


def test_a_hung_function_does_not_keep_the_process_alive():
    script = (
        "import asyncio, threading; from cragline.tools import ToolContext, tool\n"
        "asyncio.run(tool(lambda: threading.Event().wait(), name='hung', timeout=0.02).call({}, ToolContext()))"
    )
    assert "OutcomeUnknown" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr


def test_an_async_function_behind_a_lambda_is_awaited():
    assert call(tool(lambda: asyncio.sleep(0, "sent"), name="send")) == ToolResult(text="sent")


def test_a_typed_error_passes_through_with_its_message_capped():
    with pytest.raises(RateLimited) as raised:
        call(tool(raising(RateLimited("slow down " * 1000, retry_after=3))))
    assert (raised.value.retryable, raised.value.retry_after) == (True, 3)
    assert len(str(raised.value)) <= 1000


@pytest.mark.parametrize("bug", [KeyError("x"), TimeoutError(), ConnectionError()])
def test_any_other_exception_is_a_bug_and_is_not_translated(bug):
    with pytest.raises(type(bug)):
        call(tool(raising(bug), effect="read"))


@pytest.mark.parametrize("bug", [SystemExit(1), StopIteration()])
def test_a_tool_cannot_stop_the_event_loop(bug):
    async def fail():
        raise bug

    for function in (raising(bug), fail):
        with pytest.raises(RuntimeError):
            call(tool(function))
