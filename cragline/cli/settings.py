"""cragline settings"""

import json
import re
from collections.abc import Iterator
from typing import Any

#: A database's password may hold any character, and a key may stand in place of the user.
_PASSWORD_IN_A_URL = re.compile(r"^([\w+]+://(?:[^:@/]*:)?).*@")


def command() -> None:
    """Print every setting as it stands after cragline.toml and the environment, as TOML, without secrets."""
    from cragline.config import Config

    print(*_lines(Config.load().model_dump(mode="json"), ""), sep="\n")


def _lines(group: dict[str, Any], prefix: str) -> Iterator[str]:
    for key, value in group.items():
        name = prefix + (key if re.fullmatch(r"[\w-]+", key, re.ASCII) else json.dumps(key))
        if isinstance(value, dict) and value:
            yield from _lines(value, f"{name}.")
        else:
            yield f"# {name} is not set" if value is None else f"{name} = {_value(value)}"


def _value(value: Any) -> str:
    from cragline.runtime.credentials import MASK, mask

    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str):
        value = mask(_PASSWORD_IN_A_URL.sub(rf"\1{MASK}@", value))
    return json.dumps(value, ensure_ascii=False)
