"""What makes two writes the same, and who may approve one."""

import json
import re

from cragline.core.answer import Pending
from cragline.core.principal import Principal
from cragline.core.record import digest
from cragline.core.tools import Arguments


def call_id(tool: str, arguments: Arguments) -> str:
    """The same for the same canonical call, in any run."""
    return digest([tool, arguments])


def idempotency_key(tenant: str, run_id: str, tool: str, arguments: Arguments) -> str:
    """A retry, a resume and a call that is planned again share it. A new request gets a new one."""
    return digest([tenant, run_id, tool, arguments])


def described(tool: str, arguments: Arguments) -> str:
    """A call, exactly and on one line. No argument can pass for another, or for a citation's marker."""
    listed = ", ".join(f"{_shown(name)}: {_shown(value)}" for name, value in arguments.items())
    return f"{tool} ({listed})" if listed else tool


def labelled(label: str, arguments: Arguments) -> str:
    """A tool's label, with the call's values in place of the names in braces."""
    return re.sub(r"\{(\w+)\}", lambda name: _shown(arguments.get(name[1], "")), label)


def _shown(value: object) -> str:
    if isinstance(value, str) and re.fullmatch(r"[\w@.+-]+", value):
        return value
    text = re.sub(r"\[(?=\d)", "[ ", json.dumps(value, ensure_ascii=False))
    return "".join(letter if letter.isprintable() else json.dumps(letter)[1:-1] for letter in text)


def is_asker(principal: Principal, asker: Principal) -> bool:
    return (principal.tenant, principal.id) == (asker.tenant, asker.id)


def may_see(principal: Principal, pending: Pending) -> bool:
    """Its asker may, and so may those whom its rule names."""
    is_named = principal.tenant == pending.asker.tenant and not set(pending.roles).isdisjoint(principal.roles)
    return is_named or is_asker(principal, pending.asker)


def may_decide(principal: Principal, pending: Pending, *, approve: bool) -> bool:
    """An asker can always withdraw a call. Where no role is named they can also confirm it, and so can someone who
    has been handed its id and holds a role that they lack: a supervisor, but not a fellow customer.
    """
    if principal.tenant != pending.asker.tenant:
        return False
    if is_asker(principal, pending.asker) and not (approve and pending.roles):
        return True
    if pending.roles:
        return not set(pending.roles).isdisjoint(principal.roles)
    return not set(principal.roles) <= set(pending.asker.roles)
