"""The file that declares a folder's rules, and is kept with it in version control."""

import os
import tomllib
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from charset_normalizer import from_bytes

from cragline.core.errors import UsageError
from cragline.core.record import storable
from cragline.knowledge.rights import access_of
from cragline.policies.access import Access

NAME = "cragline-rights.toml"
_LARGEST = 16 << 20
_EXAMPLE = '"hr" = { roles = ["hr"], users = ["ann"] }, or "public" = "everyone"'


class RulesFile(NamedTuple):
    #: The name that it gives to its folder as a source.
    source: str | None
    #: By path from its folder, which itself is `.`.
    rules: dict[str, Access]


def read_rules(folder: Path) -> RulesFile:
    """Any mistake is an error, since a rule that was passed over would publish its files."""
    path = folder / NAME
    try:
        return _parsed(tomllib.loads(_text(path)), folder)
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} cannot be used, so nothing was ingested: {str(error).rstrip('.')}.") from error


def _text(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > _LARGEST:
        raise ValueError(f"it is not a file of at most {_LARGEST >> 20} MB")
    data = path.read_bytes()
    return str(from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best() or data.decode()).lstrip("\ufeff")


def _parsed(fields: dict[str, Any], folder: Path) -> RulesFile:
    source, written = fields.pop("source", None), fields.pop("rules", {})
    if fields or not isinstance(written, dict):
        raise ValueError(
            f"it has `{next(iter(fields), 'rules')}`; write `source`, and under [rules] lines like {_EXAMPLE}"
        )
    if source is not None and not (isinstance(source, str) and source.strip() and source == storable(source)):
        raise ValueError("`source` is a name in quotes")
    rules: dict[str, Access] = {}
    for key, value in written.items():
        below, access = str(PurePosixPath(key.replace("\\", "/").strip().lstrip("/"))), _access(key, value)
        if key != storable(key):
            raise ValueError(f"{key!r} is not a path")
        if ".." in below.split("/"):
            raise ValueError(f"{key!r} leads out of its folder")
        if not (access.is_open or _is_there(folder, below)):
            raise ValueError(
                f"it restricts {key!r}, which is no file or folder there; correct or remove that rule "
                "(paths are written in full and in their own case, with no patterns or links to folders)"
            )
        if rules.setdefault(below, access) != access:
            raise ValueError(f"it has two rules for {below!r}")
    return RulesFile(source, rules)


def _access(key: str, value: object) -> Access:
    if value == "everyone":
        return Access()
    if isinstance(value, dict) and value.keys() <= {"roles", "users"}:
        access = access_of(value.get("roles"), value.get("users"))
        if access and any("," in role for role in access.roles):
            raise ValueError(f'a role for {key!r} has a comma; write several like ["hr", "legal"]')
        if access and not access.is_open:
            return access
    raise ValueError(f"the rule for {key!r} names no readers; quote its path, and write it like {_EXAMPLE}")


def _is_there(folder: Path, below: str) -> bool:
    """By the names as they are listed, since some systems open `HR` for `hr` and a rule would not match it."""
    for step in PurePosixPath(below).parts:
        if not folder.is_dir() or step not in (entry.name for entry in folder.iterdir()):
            return False
        folder /= step
        if folder.is_symlink() and folder.is_dir():
            return False
    return True


def is_in(folder: Path) -> bool:
    """A link that leads nowhere counts, so that reading it is an error."""
    return os.path.lexists(folder / NAME)


def refuse_lookalike(path: Path) -> None:
    """A misnamed file of rules would go in as a document, and leave its folder open."""
    if path.name.lower().replace("_", "-").startswith("cragline-right") and path.suffix.lower() in (
        ".toml",
        ".txt",
        "",
    ):
        raise UsageError(f"{path} looks like a file of rules; name it {NAME}, or move it out of the folder.")
