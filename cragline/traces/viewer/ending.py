"""Why a run ended as it did, in one sentence."""

from cragline.core.answer import Answer
from cragline.runtime.trace import Trace
from cragline.traces.viewer.story import UNENDED

_OUTCOMES = {
    "abstained": "It declined",
    "needs_clarification": "It asked a question back",
    "escalated": "It passed the conversation to a person",
    "out_of_budget": "It stopped",
    "failed": "It failed",
}
_CAUSES = {
    "no_hits": "no document that the asker may read matched the question",
    "low_confidence": "nothing that it found answered the question with enough confidence",
    "insufficient_context": "the documents touch on the question, but do not say enough to answer it",
    "conflicting_evidence": "its sources disagree",
    "unsupported": "the sources did not support what the chat model wrote",
    "ambiguous_question": "the question could mean several things",
    "against_policy": "a rule in the documents forbids what was asked",
    "forbidden": "the asker does not have permission",
    "blocked": "one of the application's checks stopped it",
    "hook_failed": "one of the application's checks raised an error",
    "approval_expired": "nobody approved the call in time",
    "approval_superseded": "a later message took the place of this request",
    "max_iterations": "it had used all its rounds of search",
    "max_tokens": "it reached its limit of tokens",
    "max_cost_usd": "it reached its limit of cost",
    "max_seconds": "it reached its time limit",
    "max_tool_calls": "it had used all its tool calls",
    "max_bytes": "it reached its limit of bytes read",
    "model_auth": "the chat model's provider refused the API key",
    "model_quota": "the chat model's account is out of credit",
    "model_not_found": "the provider does not know the chat model",
    "model_unavailable": "the chat model was not available",
    "model_rate_limited": "the chat model was busy",
    "model_refused": "the chat model would not answer",
    "content_filtered": "the provider's content filter stopped the chat model",
    "malformed_call": "the chat model's reply was malformed",
    "reasoning_too_long": "the chat model used up its limit while it was reasoning",
    "context_window": "the request did not fit the chat model's context window",
    "embedder_unavailable": "the embedding model was not available",
    "sources_withdrawn": "its sources were removed, or the asker's access changed",
    "hung_up": "the asker's connection was closed",
    "writes_stopped": "writes are switched off",
    "outcome_unknown": "it could not learn whether a write went through",
    "earlier_outcome_unknown": "an earlier try of the same write may have gone through",
    "internal_error": "of an error in the program, which the log describes",
}


def ending(trace: Trace) -> str:
    """Say how the run ended, and why."""
    if (answer := trace.answer) is None:
        return UNENDED
    if pending := answer.pending:
        approver = f"someone with the role {' or '.join(pending.roles)}" if pending.roles else "the asker"
        return f"It is waiting, because {approver} must first approve the call of {pending.tool}."
    if answer.status == "answered":
        return f"It answered {_basis(answer)}."
    return f"{_OUTCOMES.get(answer.status, 'It ended')}, because {_cause(trace, answer)}."


def _basis(answer: Answer) -> str:
    if done := dict.fromkeys(effect.tool for effect in answer.effects if effect.outcome == "succeeded"):
        approvers = dict.fromkeys(ruling.by or "" for ruling in answer.rulings if ruling.state == "approved")
        approved = f", with the approval of {' and '.join(approvers)}" if approvers else ""
        return f"after its call of {' and of '.join(done)} had succeeded{approved}"
    if answer.cached:
        return "with an answer that an earlier run had made and checked"
    if answer.basis == "faq":
        return "from the FAQ, because the question matched one of its entries"
    if answer.basis == "model":
        return "from the chat model's own knowledge, unverified, because the documents had no answer"
    if any(claim.verdict != "supported" for claim in answer.claims):
        return "although the sources do not support all of it, because checks only observe"
    if count := len(answer.citations):
        sources = "a source that supports" if count == 1 else f"{count} sources that support"
        return f"because it found {sources} the answer"
    return "from the conversation, because the reply needed no source"


def _cause(trace: Trace, answer: Answer) -> str:
    if answer.reason == "approval_refused":
        ruling = answer.rulings[-1] if answer.rulings else None
        if ruling and ruling.by == trace.opening.principal.id:
            return "the asker withdrew the request"
        reason = f": “{ruling.reason.rstrip('.')}”" if ruling and ruling.reason else ""
        return f"{ruling.by if ruling else 'its approver'} refused the request{reason}"
    if answer.reason in _CAUSES:
        return _CAUSES[answer.reason]
    if failed := next((call for call in reversed(trace.calls) if call.failure), None):
        assert failed.failure
        name = failed.request.get("tool", failed.kind)
        return f"its {name} call failed: “{failed.failure.message.strip().rstrip('.'):.200}”"
    why = trace.decisions[-1].why if trace.decisions else answer.reason
    return f"its last step decided so: “{why}”"
