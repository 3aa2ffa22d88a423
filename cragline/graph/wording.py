"""What the agent says in its own voice. An application may change every sentence, and so the language."""

import re
from collections.abc import Sequence

from pydantic import Field

from cragline.core.answer import Effect
from cragline.core.record import Record
from cragline.core.tools import Arguments, ToolCard
from cragline.policies.effects import described, labelled


class Wording(Record):
    """Each field is named for the `reason`, or failing that the `status`, that it explains."""

    no_hits: str = "I don't know: I found no documents about that."
    low_confidence: str = "I don't know: nothing that I found answers that with enough confidence."
    insufficient_context: str = "I don't know: the documents touch on that, but do not say enough to answer it."
    conflicting_evidence: str = "I don't know: these sources disagree."
    unsupported: str = "I don't know: I could not confirm an answer to that."
    abstained: str = "I don't know."
    out_of_budget: str = "I had to stop before I could finish, because this question reached its limit."
    model_auth: str = "I could not answer, because the chat model's provider refused the API key."
    model_quota: str = "I could not answer, because the chat model's account is out of credit."
    model_not_found: str = "I could not answer, because the provider does not know the chat model."
    model_unavailable: str = "I could not answer, because the chat model is not available. Please try again later."
    model_rate_limited: str = "I could not answer, because the chat model is busy. Please try again later."
    model_refused: str = "I can't help with that: the chat model declined to answer."
    content_filtered: str = "I can't help with that: the content filter of the chat model's provider stopped it."
    malformed_call: str = "I could not do that, because the chat model's reply was malformed. Please try again."
    reasoning_too_long: str = "I could not answer, because the chat model used up its limit while it was reasoning."
    context_window: str = "I could not answer, because the request does not fit the chat model's context window."
    embedder_unavailable: str = "I could not search, because the embedding model is not available. Try again later."
    embedder_error: str = "I could not search, because the embedding model refused the request."
    sources_withdrawn: str = "I had to stop, because my sources were removed or your access has changed."
    hung_up: str = "I stopped there, because the connection was closed."
    blocked: str = "I can't help with that."
    failed: str = "Something went wrong, and I could not answer."
    against_policy: str = "So I have not done that."
    rest_not_done: str = "I have not done the rest of your request either. Tell me if you still want it."
    #: Goes before an answer that has `basis="model"`. Many front ends show only the text, so it cannot be blank.
    unverified: str = Field(
        default="Unverified: this comes from the chat model's own knowledge, not from the documents.", pattern=r"\S"
    )
    #: The readings of an ambiguous question go in place of `{}`.
    which: str = "Which do you mean: {}?"
    #: Stands for a tool's result in the list of sources under an answer.
    record: str = "Our records"
    #: Follows a quoted answer to only some of a message's questions.
    rest_unknown: str = "I don't know the rest."
    #: Heads the list of `answer.related`.
    related: str = "These sections come closest:"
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

    # In these, `{action}` stands for the tool's label, or for `request` or `part_of_request` if it has none. `{call}`
    # stands for the tool's name, with its arguments in those on effects and approvals.
    effect_succeeded: str = "I have carried out {action}."
    effect_failed: str = "I could not carry out {action}."
    effect_unknown: str = "I don't know whether {action} went through."
    approval_required: str = "I need approval before I carry out {action}."
    approval_waiting: str = "Your request is still waiting for approval."
    approval_refused: str = "It was not approved, so I did not carry out {action}."
    #: Follows `approval_refused`, when the approver gave a reason.
    approval_reason: str = "The reason given: {reason}"
    approval_expired: str = "It was not approved in time, so I did not carry out {action}."
    approval_superseded: str = "A later message of yours has taken the place of this request."
    writes_stopped: str = "Changes are switched off for now, so I did not start on {action}."
    earlier_outcome_unknown: str = "I did not try {action} again, because the last try may have gone through."
    tool_unavailable: str = "A service that I need is not available. Please try again later."
    tool_not_found: str = "I looked, and did not find what was asked for."
    tool_failed: str = "Something that I tried did not work."
    nothing_done: str = "I made no change for this message."
    request: str = "your request"
    part_of_request: str = "part of your request"

    @property
    def refusals(self) -> tuple[str, ...]:
        return self.no_hits, self.low_confidence, self.insufficient_context, self.unsupported, self.abstained

    def effects(self, effects: Sequence[Effect], cards: Sequence[ToolCard], *, is_all: bool = True) -> list[str]:
        """A sentence for each effect. `is_all` is False when the request had, or needed, others besides."""
        is_part = not is_all or len({effect.outcome for effect in effects}) > 1
        labels = {card.name: card.label for card in cards}
        sentences = (
            self.about(f"effect_{effect.outcome}", effect.tool, effect.arguments, labels.get(effect.tool, ""), is_part)
            for effect in effects
        )
        return list(dict.fromkeys(sentences))

    def tells_of_an_effect(self, line: str) -> bool:
        sentences = map(re.escape, (self.effect_succeeded, self.effect_failed, self.effect_unknown))
        return bool(re.fullmatch(re.sub(r"\\{(?:call|action)\\}", ".{1,300}", "|".join(sentences)), line))

    def about(self, name: str, tool: str, arguments: Arguments, label: str = "", is_part: bool = False) -> str:
        """The sentence of that name, about one call."""
        action = labelled(label, arguments) or (self.part_of_request if is_part else self.request)
        values = {"{call}": described(tool, arguments), "{action}": action}
        return re.sub(r"\{(?:call|action)\}", lambda found: values[found[0]], getattr(self, name))

    def tool_failure(self, code: str, tool: str) -> str:
        """A tool's own message is for the model and the trace: it may hold what the asker should not see."""
        if code in ("outcome_unknown", "writes_stopped", "earlier_outcome_unknown"):
            return self.about(code, tool, {})
        if code in ("unavailable", "rate_limited", "circuit_open"):
            return self.about("tool_unavailable", tool, {})
        return self.about("tool_not_found" if code == "not_found" else "tool_failed", tool, {})

    def explain(self, status: str, reason: str | None) -> str:
        sentences: dict[str | None, str] = dict(self)
        return sentences.get(reason) or sentences.get(status, self.failed)
