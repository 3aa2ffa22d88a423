"""The rights given to files and folders. The nearest rule above a file holds until it is changed."""

import os
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import delete, insert, select

from cragline.core.record import digest
from cragline.knowledge.edit import Edit
from cragline.policies.access import Access, narrowest
from cragline.storage.tables.catalogue import path_access

FILE = "file:"


class PathRules:
    """A path is stored as a hash, so that a rule can outlive a forgotten file without naming it."""

    def __init__(self, edit: Edit, tenant: str) -> None:
        self._tenant = tenant
        rows = edit.connection.execute(select(path_access).where(path_access.c.tenant == tenant))
        self._rules = {row.path: Access(**row.access) for row in rows}

    def of(self, source: str) -> Access:
        """A link is no more open than the file that it points to."""
        access = self._nearest(source)[1]
        if self._rules and os.path.islink(path := path_of(source)):  # noqa: PTH114 (pathlib's would raise)
            access = narrowest(access, self._nearest(source_of(Path(os.path.realpath(path))))[1])
        return access.replace(inherited=True)

    def set(self, edit: Edit, source: str, access: Access) -> None:
        key = {"tenant": self._tenant, "path": digest(source)}
        edit.connection.execute(delete(path_access).filter_by(**key))
        edit.connection.execute(insert(path_access), key | {"access": dict(access)})
        self._rules[digest(source)] = access

    def carry(self, edit: Edit, old: str, new: str, access: Access) -> None:
        """A restricted file moved. Its rights go with it, and so does the rule of a folder that moved with it."""
        folder, rule = self._nearest(old)
        below = old.removeprefix(folder)
        whole_folder = access.inherited and folder and new.endswith(below) and is_gone(folder)
        target = new.removesuffix(below) if whole_folder else new
        if digest(target) not in self._rules and self.of(new) != access.replace(inherited=True):
            self.set(edit, target, rule if whole_folder else access)

    def _nearest(self, source: str) -> tuple[str, Access]:
        ruled = (path for path in _upwards(source) if digest(path) in self._rules)
        return (path, self._rules[digest(path)]) if (path := next(ruled, "")) else ("", Access())


def located(path: Path) -> Path:
    """Links among the folders are resolved, so that two ways to one file give one document. A file keeps its name."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def source_of(path: Path) -> str:
    return FILE + path.as_posix().rstrip("/").encode(errors="backslashreplace").decode()


def path_of(source: str) -> Path:
    return Path(source.removeprefix(FILE))


def is_gone(source: str) -> bool:
    """What lies in a folder that cannot be entered is not known to be gone."""
    try:
        path_of(source).stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _upwards(source: str) -> Iterator[str]:
    while source:
        yield source
        source = source.rpartition("/")[0]
