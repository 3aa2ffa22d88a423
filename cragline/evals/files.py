"""The rows that an evaluation reads, and the names of the files that it writes."""

import re
from pathlib import Path
from typing import Any

from cragline.core.files import read_objects
from cragline.core.record import digest


def read_rows(path: Path) -> list[tuple[str, dict[str, Any]]]:
    """Each object of a JSON Lines file, after the words that say where it is."""
    return [(f"Line {number} of {path}", row) for number, row in read_objects(path).items()]


def file_name(name: str) -> str:
    """Safe on any system, and another for each name."""
    return f"{re.sub(r'[^a-z0-9]+', '-', name.lower())[:60].strip('-')}-{digest(name)[:6]}".lstrip("-")
