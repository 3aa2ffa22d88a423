"""Approvals, as a person at a terminal reads and decides them."""

import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from cragline.cli.output import err, out, plain

if TYPE_CHECKING:
    from cragline.agent import Agent
    from cragline.core.answer import Pending
    from cragline.core.principal import Principal
    from cragline.runtime.reviews import Review

COMMANDS = ("/waiting", "/approve", "/refuse")
_START_OF_AN_ID = re.compile(r"(?=.*\d)[0-9a-f]{4,}")
_LAST_MESSAGES = 7
_CHARACTERS = 300


def as_text(review: "Review") -> str:
    """One line for the call, and one under it for each thing that bears on it."""
    from cragline.policies.effects import described

    whose, call = f"{review.asker.tenant}/{review.asker.id}", described(review.tool, review.arguments)
    lines = [f"asked: {utc(review.asked_at)}"] if review.asked_at else []
    if ruling := review.ruling:
        outcome = f"; outcome: {review.outcome}" if review.outcome else ""
        lines.append(f"{ruling.state} by {ruling.by} at {utc(ruling.at)}{outcome}")
        lines += [f"reason: {_brief(ruling.reason)}"] if ruling.reason else []
    for message in review.conversation[-_LAST_MESSAGES:]:
        lines.append(f"{message.role}: {'(not open to you)' if message.content is None else _brief(message.content)}")
    lines += [f"user, since: {_brief(message)}" for message in review.said_since[-_LAST_MESSAGES:]]
    lines += [f"policy, {cited.doc_id}: {_brief(cited.quote)}" for cited in review.policy]
    for like in review.like_calls:
        kind = "the same call" if like.is_same else "a like call"
        lines.append(f"{kind}, {utc(like.at)}, {like.state}: {described(review.tool, like.arguments)}")
    until = "" if ruling else f"  until {utc(review.expires_at)}"
    return "\n    ".join([f"{review.id}  run {review.run_id}{until}  {whose}  {call}", *lines])


def utc(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def in_chat(agent: "Agent", user: "Principal", line: str, shown: "list[Pending]") -> "list[Pending]":
    """Carry out one of `COMMANDS`. With no id, it decides the approval last `shown`. Returns those shown now."""
    command, _, rest = line.partition(" ")
    if command == "/waiting":
        if not (waiting := agent.approvals(user)):
            err.print("Nothing waits for you.", style="dim")
        return show(agent, user, waiting)
    start, _, after = rest.strip().partition(" ")
    is_an_id = bool(start) and (command == "/approve" or bool(_START_OF_AN_ID.fullmatch(start)))
    meant = [
        pending for pending in (*shown, *agent.approvals(user)) if len(start) >= 4 and pending.id.startswith(start)
    ]
    candidates = {pending.id: pending for pending in (meant if meant or is_an_id else shown)}
    if len(candidates) != 1:
        err.print(f"See /waiting, and if several wait, give the start of an id: {command} 3f9a.", style="yellow")
        return shown
    [pending], reason = candidates.values(), after if meant else rest
    approve = command == "/approve"
    answer = agent.resume(pending.run_id, approval_id=pending.id, approve=approve, principal=user, reason=reason)
    if (ruling := next((one for one in answer.rulings if one.approval_id == pending.id), None)) is None:
        err.print(plain("\n".join(answer.cuts) or answer.text), style="yellow")
        return shown
    if ruling.by and (ruling.by, ruling.state == "approved") != (user.id, approve):
        err.print(plain(f"{ruling.by} had {ruling.state} it already, at {utc(ruling.at)}."), style="yellow")
    out.print(plain(answer.text))
    return show(agent, user, [answer.pending] if answer.pending else [])


def show(agent: "Agent", user: "Principal", waiting: "list[Pending]") -> "list[Pending]":
    """Print each approval, and how to decide it."""
    from cragline.policies.effects import may_decide

    for pending in waiting:
        err.print(plain(as_text(agent.review(pending.id, principal=user))))
        if may_decide(user, pending, approve=True):
            err.print("/approve, or /refuse with a reason if you like.", style="dim")
        else:
            err.print(plain(f"It waits for {' or '.join(pending.roles)}. /refuse withdraws it."), style="dim")
    return waiting


def _brief(text: str) -> str:
    """On one line, so that no text can pass for another line of the review."""
    line = " ".join(text.split())
    return line if len(line) <= _CHARACTERS else f"{line[:_CHARACTERS]}…"
