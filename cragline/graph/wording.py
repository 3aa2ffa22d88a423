"""What the agent says in its own voice. An application may change every sentence, and so the language."""

from pydantic import Field

from cragline.core.answer import Effect
from cragline.core.record import Record
from cragline.policies.effects import described


class Wording(Record):
    """Each field is named for the `reason`, or failing that the `status`, that it explains."""

    no_hits: str = "I don't know: I found no documents about that."
    low_confidence: str = "I don't know: nothing that I found answers that with enough confidence."
    insufficient_context: str = "I don't know: the documents touch on that, but do not say enough to answer it."
    conflicting_evidence: str = "I don't know: these sources disagree."
    unsupported: str = "I don't know: I could not back an answer up with the documents."
    abstained: str = "I don't know."
    out_of_budget: str = "I had to stop before I could finish, because this question reached its limit."
    model_auth: str = "I could not answer, because the chat model's provider refused the API key."
    model_quota: str = "I could not answer, because the chat model's account is out of credit."
    model_not_found: str = "I could not answer, because the provider does not know the chat model."
    model_unavailable: str = "I could not answer, because the chat model is not available. Please try again later."
    model_rate_limited: str = "I could not answer, because the chat model is busy. Please try again later."
    embedder_unavailable: str = "I could not search, because the embedding model is not available. Try again later."
    embedder_error: str = "I could not search, because the embedding model refused the request."
    sources_withdrawn: str = "I had to stop, because my sources were removed or your access has changed."
    hung_up: str = "I stopped there, because the connection was closed."
    blocked: str = "I can't help with that."
    failed: str = "Something went wrong, and I could not answer."
    #: Goes before an answer that has `basis="model"`. Many front ends show only the text, so it cannot be blank.
    unverified: str = Field(
        default="Unverified: this comes from the chat model's own knowledge, not from the documents.", pattern=r"\S"
    )
    #: The readings of an ambiguous question go in place of `{}`.
    which: str = "Which do you mean: {}?"
    yes: str = "Yes."
    no: str = "No."
    greeting: str = "Hello! What would you like to know?"
    thanks: str = "You're welcome."
    farewell: str = "Goodbye!"
    diverged: str = "I had to stop, because I was changed while this request was under way."
    forbidden: str = "I can't do that, because you do not have permission."
    outcome_unknown: str = "Please do not ask for it again until someone has checked."
    escalated: str = "I have passed this conversation to a person."
    not_escalated: str = "I could not pass this conversation to a person."
    escalation_unknown: str = "I tried to pass this conversation to a person, and I don't know whether it arrived."

    # In these, `{call}` stands for a tool's name, with its arguments in those on effects and approvals.
    effect_succeeded: str = "Done: {call}."
    effect_failed: str = "Not done: {call}."
    effect_unknown: str = "I don't know whether this went through: {call}."
    approval_required: str = "This needs approval first: {call}."
    approval_refused: str = "This was not approved, so I did not do it: {call}."
    approval_expired: str = "This was not approved in time, so I did not do it: {call}."
    approval_superseded: str = "A later message of yours has taken the place of this request: {call}."
    writes_stopped: str = "Changes are switched off for now, so I did not start {call}."
    earlier_outcome_unknown: str = "I did not start {call} again, because the last try may have gone through."
    tool_unavailable: str = "I could not use {call}, because its service is not available. Please try again later."
    tool_not_found: str = "I tried {call}, and it did not find what was asked for."
    tool_failed: str = "I could not use {call}."
    nothing_done: str = "I made no change for this message."

    @property
    def refusals(self) -> tuple[str, ...]:
        return self.no_hits, self.low_confidence, self.insufficient_context, self.unsupported, self.abstained

    def effect(self, effect: Effect) -> str:
        return self.about(f"effect_{effect.outcome}", described(effect.tool, effect.arguments))

    def about(self, name: str, call: str) -> str:
        sentence: str = getattr(self, name)
        return sentence.replace("{call}", call)

    def tool_failure(self, code: str, call: str) -> str:
        """A tool's own message is for the model and the trace: it may hold what the asker should not see."""
        if code in ("outcome_unknown", "writes_stopped", "earlier_outcome_unknown"):
            return self.about(code, call)
        if code in ("unavailable", "rate_limited", "circuit_open"):
            return self.about("tool_unavailable", call)
        return self.about("tool_not_found" if code == "not_found" else "tool_failed", call)

    def explain(self, status: str, reason: str | None) -> str:
        sentences: dict[str | None, str] = dict(self)
        return sentences.get(reason) or sentences.get(status, self.failed)
