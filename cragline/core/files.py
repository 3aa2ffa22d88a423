"""Reading text and JSON Lines files in any Unicode encoding, with errors that name the file and the cause."""

import json
from pathlib import Path
from typing import Any

from cragline.core.errors import UsageError

MAX_BYTES = 100_000_000


def read_text(path: Path) -> str:
    """Return the text of a UTF-8, UTF-16 or UTF-32 file, or raise `UsageError`."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is larger than {MAX_BYTES // 10**6} MB; split it.")
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise UsageError(f"{path} cannot be opened ({error.strerror}); check the path.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not Unicode text; save it as UTF-8.") from error


def read_objects(path: Path) -> dict[int, dict[str, Any]]:
    """Return the objects of a JSON Lines file by line number, or raise `UsageError`."""
    objects: dict[int, dict[str, Any]] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            objects |= {number: {**json.loads(line)}} if line.strip() else {}
        except (ValueError, TypeError, RecursionError) as error:
            raise UsageError(f"Line {number} of {path} is not a JSON object; mend or remove it.") from error
    return objects
