"""cragline ask"""

from typing import Annotated

from typer import Argument, Exit, Option

from cragline.cli import options
from cragline.cli.agent_flags import AgentFlags, with_agent_flags


@with_agent_flags
def command(
    flags: AgentFlags,
    question: Annotated[str | None, Argument(show_default=False)] = None,
    thread: Annotated[str | None, Option(help="Carry on the conversation of this name.")] = None,
    as_json: options.Json = False,
    batch: options.Batch = None,
) -> None:
    """Answer a question with citations, or say why not. Exits 0 on a refusal too, and 1 when the run failed."""
    from cragline.cli.answers import print_as_it_comes
    from cragline.cli.batch import questions
    from cragline.cli.output import print_json
    from cragline.core.errors import UsageError
    from cragline.graph.question import Question

    if (question is None) == (batch is None):
        raise UsageError('Give either a question, as in cragline ask "How do I ...?", or --batch FILE.')
    if batch and thread:
        raise UsageError("--thread goes with one question; give each row of a batch its own history instead.")
    asker, where, rows = flags.principal, flags.filter, questions(batch) if batch else []
    for place, text in [(f"Row {row.id} of {batch}: ", row.text) for row in rows] or [("", question or "")]:
        try:
            Question.of(text, thread_id=thread)  # before anything is ingested or spent
        except UsageError as error:
            raise UsageError(f"{place}{error}") from error
    agent, statuses = flags.agent(), set()
    for row in rows:
        answer = agent.ask(row.text, principal=asker, history=row.history or None, where=where)
        print_json({"id": row.id, **answer.model_dump(mode="json")})
        statuses.add(answer.status)
        if answer.reason in ("model_auth", "model_quota", "model_not_found"):
            break  # the other rows would fail in the same way
    if question and as_json:
        answer = agent.ask(question, principal=asker, thread_id=thread, where=where)
        print_json(answer.model_dump(mode="json"))
    elif question:
        answer = print_as_it_comes(
            agent.stream(question, principal=asker, thread_id=thread, where=where), agent.settings
        )
    if "failed" in {*statuses, answer.status}:
        raise Exit(1)
