"""What the agent says in its own voice. An application may change every sentence, and so the language."""

from cragline.core.record import Record


class Wording(Record):
    """Each field is named for the `reason`, or failing that the `status`, that it explains."""

    no_hits: str = "I don't know: I found no documents about that."
    low_confidence: str = "I don't know: nothing that I found answers that with enough confidence."
    insufficient_context: str = "I don't know: the documents touch on that, but do not say enough to answer it."
    unsupported: str = "I don't know: I could not back an answer up with the documents."
    abstained: str = "I don't know."
    out_of_budget: str = "I had to stop before I could finish, because this question reached its limit."
    model_auth: str = "I could not answer, because the chat model's provider refused the API key."
    model_quota: str = "I could not answer, because the chat model's account is out of credit."
    model_not_found: str = "I could not answer, because the provider does not know the chat model."
    model_unavailable: str = "I could not answer, because the chat model is not available. Please try again later."
    model_rate_limited: str = "I could not answer, because the chat model is busy. Please try again later."
    sources_withdrawn: str = "I had to stop, because my sources were removed or your access has changed."
    failed: str = "Something went wrong, and I could not answer."
    greeting: str = "Hello! What would you like to know?"
    thanks: str = "You're welcome."
    farewell: str = "Goodbye!"

    def explain(self, status: str, reason: str | None) -> str:
        sentences: dict[str | None, str] = dict(self)
        return sentences.get(reason) or sentences.get(status, self.failed)
