"""cragline settings"""

import json
import re
from collections.abc import Iterator
from typing import Any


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
    from cragline.runtime.credentials import mask

    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(mask(value) if isinstance(value, str) else value, ensure_ascii=False)
