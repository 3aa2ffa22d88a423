"""Where sentences begin and end."""

import re


def sentences(text: str) -> list[tuple[int, int]]:
    """The offsets of each sentence, list item and table row, in order and without the space around them."""
    return [m.span() for m in re.finditer(r"\S.*?(?:[.!?](?=\s|$)|[。！？]|(?=\n)|$)", text)]
