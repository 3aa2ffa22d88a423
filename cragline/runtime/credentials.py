"""Masking credentials as they enter a run.

The nodes see only what the journal keeps. So nothing that they build holds a credential, and a replay builds the same.
Documents are left as they are: their quotes are verbatim, and the asker may read them.
"""

import os
import re
from typing import Any

from cragline.core.errors import InvalidArguments
from cragline.runtime.call import Call
from cragline.runtime.entries import Called, Failure, Place
from cragline.runtime.gate import Gate, Outside

MASK = "[masked]"

#: Credentials have names that are one of the first, or end in one of the second.
_WHOLE_NAME = r"token|(?:proxy-)?authorization|(?:set-)?cookie"
_NAME = (
    r"password|passwd|passphrase|secret|(?:api|access|account|private|secret|subscription)[-_]?key"
    r"|(?:access|refresh|auth|session|api|bearer|security|private)[-_]?token"
)
_IS_NAME = re.compile(rf"(?:{_NAME}|^(?:{_WHOLE_NAME}))$", re.IGNORECASE)
_QUOTED_NAME = rf"(?:{_NAME}|(?<=[\"'])(?:{_WHOLE_NAME}))"
_VALUE = r"[^\s\"'\\<>&,;]"
#: In each, the group is what is kept, and what follows it is masked.
_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(://[^\s/:@]{0,256}:)[^\s/<\"']{1,512}(?=@)",
        r"([?&](?:key|token|sig|[\w-]{0,20}signature|[\w-]{0,20}credential)=|; ?pwd=)" + _VALUE + "+",
        rf'({_QUOTED_NAME}"?\s?[:=]\s?")(?:[^"\\\n]|\\.)+(?=")',
        rf'({_QUOTED_NAME}\\":\s?\\")[^"\n]+(?=\\")',
        rf"({_QUOTED_NAME}'?\s?[:=]\s?b?')[^'\n]+(?=')",
        rf"(authorization: ?(?:bearer|basic|token) ){_VALUE}+",
        r"(cookie: ?)[\w.-]{1,64}=[^\n\"']+",
        rf"((?:{_NAME})=){_VALUE}+",
        # Prose has colons too, so a bare value must be all of its field, or look like no word.
        rf"(?m:((?:{_NAME}|set-cookie| token|(?:^|[.(]|; |headers? )(?:{_WHOLE_NAME})): )[^\s;]+(?=$|;))",
        rf"((?:{_NAME}): ?)(?=[a-z]*[\d_+/=$#%]){_VALUE}{{6,}}",
        r"(\bbearer )(?=[\w.~+/-]{0,64}\d)[\w.~+/=-]{12,}",
        r"(?-i:()\b(?:sk-(?=[\w-]{0,64}\d)[\w-]{16,}|[sr]k_(?:live|test)_\w{12,}|gh[pousr]_\w{30,}|github_pat_\w{30,}"
        r"|xox[abprs]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z\d]{16}\b|AIza[\w-]{35}|hf_[A-Za-z]{30,}"
        r"|eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]+))",
        r"(?s:()-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|$))",
    )
]
_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
#: A shorter value in the environment is a placeholder, and would blot out ordinary words.
_SHORTEST = 12
#: The kinds of call whose results come from tools.
_FROM_TOOLS = ("clearance", "tool", "reconcile", "ledger", "look_up")


def mask(text: str) -> str:
    for name in filter(_VARIABLE.search, os.environ if len(text) >= _SHORTEST else ()):
        if len(value := os.environ.get(name, "")) >= _SHORTEST:
            text = text.replace(value, MASK)
    for pattern in _PATTERNS:
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def masked(data: Any, name: str = "") -> Any:
    """JSON data, without what looks like a credential or is filed under the name of one."""
    if isinstance(data, str):
        return MASK if data and _IS_NAME.search(name) else mask(data)
    if isinstance(data, list):
        return [masked(item, name) for item in data]
    if isinstance(data, dict) and not (data.get("kind") == "document" and "doc_id" in data):
        # In a JSON Schema, a parameter's own value is its default.
        return {key: masked(value, name if key == "default" else key) for key, value in data.items()}
    return data


def masking(outside: Outside) -> Outside:
    async def call(gate: Gate, place: Place, asked: Call[Any]) -> Called:
        return _without_credentials(await outside(gate, place, asked))

    return call


def _without_credentials(record: Called) -> Called:
    result: Any = record.result
    failure = record.failure and _quiet(record.failure)
    if record.kind in _FROM_TOOLS:
        result = masked(result)
    elif record.kind == "chat" and result:
        result = {**result, "tool_calls": masked(result["tool_calls"])}
    if record.kind == "clearance" and result and _lacks_a_credential(result["arguments"]):
        # Sent as it is, a call to set a password would set it to the mask.
        why = "An argument is a credential, which no tool is sent. Leave it out, or tell the user that it cannot be."
        result, failure = None, Failure.of(InvalidArguments(why))
    return record.replace(result=result, failure=failure, retried=tuple(map(_quiet, record.retried)))


def _quiet(failure: Failure) -> Failure:
    return failure.replace(message=mask(failure.message))


def _lacks_a_credential(data: Any) -> bool:
    if isinstance(data, dict | list):
        return any(map(_lacks_a_credential, data.values() if isinstance(data, dict) else data))
    return bool(data == MASK)
