"""Masking credentials as they enter a run.

The nodes see only what the journal keeps. So nothing that they build holds a credential, and a replay builds the same.
Documents are left as they are: their quotes are verbatim, and the asker may read them.
"""

import json
import os
import re
from contextlib import suppress
from typing import Any

from cragline.core.errors import InvalidArguments
from cragline.core.secrets import Secrets
from cragline.runtime.call import Call
from cragline.runtime.entries import Called, Failure, Place
from cragline.runtime.gate import Gate, Outside
from cragline.tools.rendering import Masks
from cragline.tools.results import masked_by

MASK = "[masked]"

#: Credentials have names that are one of the first, or end in one of the second.
_WHOLE_NAME = r"token|(?:proxy-)?authorization|(?:set-)?cookie"
_NAME = (
    r"password|passwd|passphrase|secret|(?:api|access|account|private|secret|subscription)[-_]?key"
    r"|(?:access|refresh|auth|session|api|bearer|security|private)[-_]?token"
)
#: A field's name is surer than a word in prose, so it may take more forms.
_FIELD_NAME = re.compile(
    rf"(?:(?:{_NAME}|credential)(?:s|_?(?:value|string|hash))?|(?:id|oauth|bot)_?token|^(?:{_WHOLE_NAME}|pwd|cookies))$",
    re.IGNORECASE,
)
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
    """Return `text` with whatever looks like a credential, or is one in the environment, replaced by `MASK`."""
    if len(text) >= _SHORTEST:
        values = (os.environ.get(name, "") for name in filter(_VARIABLE.search, os.environ))
        text = Secrets(values, placeholder=MASK, shortest=_SHORTEST).hide(text)
    for pattern in _PATTERNS:
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def masked(data: Any) -> Any:
    """Return JSON data without what looks like a credential, or is in a field named for one."""
    if isinstance(data, str):
        return mask(data)
    if isinstance(data, list):
        return list(map(masked, data))
    if not isinstance(data, dict) or (data.get("kind") == "document" and "doc_id" in data):
        return data
    return {
        key: _masked_schemas(value) if _is_schemas(key, value) else masked(value)
        for key, value in _masked_fields(data).items()
    }


def _is_schemas(key: str, value: object) -> bool:
    is_of_dicts = isinstance(value, dict) and all(isinstance(schema, dict) for schema in value.values())
    return is_of_dicts and key in ("properties", "$defs", "definitions")


def _masked_schemas(schemas: dict[str, Any]) -> dict[str, Any]:
    """Mask the properties of a JSON Schema, where only a `default` is the value of the name that it is under."""
    kept = {name: masked(schema) for name, schema in schemas.items()}
    for name, schema in kept.items():
        if "default" in schema:
            schema["default"] = _masked_fields({name: schema["default"]})[name]
    return kept


def _masked_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Mask each field that is named for a credential, whatever it holds, and the `value` beside such a `name`."""
    names = (value for key, value in fields.items() if key.lower() in ("name", "key"))
    is_pair = any(isinstance(name, str) and _is_credential(name) for name in names)
    return {
        key: MASK if _says_something(value) and (_is_credential(key) or (is_pair and key.lower() == "value")) else value
        for key, value in fields.items()
    }


def _is_credential(name: str) -> bool:
    return bool(_FIELD_NAME.search(name[-64:].strip().replace(" ", "_")))


def _says_something(value: object) -> bool:
    return not (value is None or isinstance(value, bool) or (isinstance(value, str) and not value))


def _masked_text(text: str) -> str:
    """Mask a tool's text, field by field if it is JSON."""
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            if (safe := masked(data := json.loads(text))) != data:
                return json.dumps(safe, ensure_ascii=False)
    return mask(text)


def masking(outside: Outside) -> Outside:
    """Wrap `outside` so that credentials are masked in each record before the journal or a node sees it."""

    async def call(gate: Gate, place: Place, asked: Call[Any]) -> Called:
        with masked_by(Masks(_masked_fields, _masked_text)):
            record = await outside(gate, place, asked)
        return _without_credentials(record)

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
