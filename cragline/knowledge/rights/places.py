"""Places: files and folders as the catalogue writes them, such as `file:/srv/co/hr`."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import ColumnElement, func

FILE = "file:"
#: A larger file is not hashed, so that one past a reader's limit is refused at once.
LARGEST_HASHED = 1 << 28
#: How `place_of` writes a byte of a name that is not UTF-8.
_ESCAPED = re.compile(r"\\u(dc[89a-f][0-9a-f])")


def located(path: Path) -> Path:
    """Links among the folders are resolved, so that two ways to one file give one document. A file keeps its name."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def as_typed(path: Path) -> Path:
    """The absolute path, with the link that a shell entered the working folder by, as after `cd current`."""
    entered = Path(os.environ.get("PWD", ""))
    if path.is_absolute() or not entered.is_absolute() or os.path.realpath(entered) != str(Path.cwd()):
        return path.absolute()
    return entered / path


def folder_links(path: Path) -> Iterator[tuple[str, str]]:
    """Each link to a folder on the way to a path: its own place, and the path's place if it were no link."""
    typed = as_typed(path)
    for step in (typed, *typed.parents):
        if step.is_symlink() and step.is_dir():
            link = step.parent.resolve() / step.name
            yield place_of(link), place_of(Path(os.path.normpath(link / typed.relative_to(step))))


def place_of(path: Path) -> str:
    return FILE + path.as_posix().rstrip("/").encode(errors="backslashreplace").decode()


def path_of(place: str) -> Path:
    return Path(_ESCAPED.sub(lambda byte: chr(int(byte[1], 16)), place.removeprefix(FILE)) or "/")


def name_of(place: str) -> str:
    return place.rpartition("/")[2]


def parent_of(place: str, levels: int = 1) -> str:
    """Empty above the top."""
    for _ in range(levels):
        place = place.rpartition("/")[0]
    return place


def upwards(place: str) -> Iterator[str]:
    """The place itself, and then each folder above it."""
    while place:
        yield place
        place = parent_of(place)


def is_under(place: str, folder: str) -> bool:
    """Whether the place is that folder or lies in it."""
    return place == folder or place.startswith(folder + "/")


def under(column: ColumnElement[str], folder: str) -> ColumnElement[bool]:
    """`is_under` in SQL. LIKE would ignore case in SQLite."""
    return (column == folder) | (func.substr(column, 1, len(folder) + 1) == folder + "/")


def relative(place: str, folder: str) -> str:
    return place.removeprefix(folder).removeprefix("/") or "."


def joined(folder: str, below: str) -> str:
    return folder if below == "." else f"{folder}/{below}"


def levels_between(place: str, folder: str) -> int:
    return place.removeprefix(folder).count("/")


def is_gone(place: str) -> bool:
    """What lies in a folder that cannot be entered is not known to be gone."""
    try:
        path_of(place).stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def file_hash(path: Path) -> str | None:
    try:
        if not path.is_file() or path.stat().st_size > LARGEST_HASHED:
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None  # the reader says why
