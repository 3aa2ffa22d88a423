"""Results go to standard output; progress and notes go to standard error."""

import json
import re

from rich.console import Console

# Markup and emoji codes are off because most of what is printed is users' text.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def plain(text: str) -> str:
    """`text` without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)
