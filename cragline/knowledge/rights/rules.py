"""A tenant's sources and their rules. The nearest rule above a file says who may read it.

A rule is stored relative to its source, so it stays in force when the source's folder is somewhere else.
"""

import copy
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from sqlalchemy import Connection, delete, insert, select

from cragline.core.errors import UsageError
from cragline.core.record import digest
from cragline.knowledge.rights import places
from cragline.knowledge.rights.places import is_under, path_of, place_of
from cragline.policies.access import Access, narrowest
from cragline.storage.tables.catalogue import path_access, sources


class Rule(NamedTuple):
    access: Access = Access()
    #: A `kept` rule is one that nobody declares there: it came with a folder, or its declaration was removed.
    origin: Literal["command", "file", "kept"] = "command"
    #: For a rule from a file, its path as written there. For a kept one, why it is kept.
    note: str = ""


class Root(NamedTuple):
    """Where a source is."""

    place: str
    #: Whether an operator chose its name.
    is_named: bool = False
    #: Other ways to it: absolute paths through links, and paths from the store's folder.
    addresses: frozenset[str] = frozenset()


class FileMove(NamedTuple):
    old: str
    new: str

    def of(self, place: str) -> str:
        """Where a place is after the move."""
        stays = not is_under(place, self.old) or (is_under(self.new, self.old) and is_under(place, self.new))
        return place if stays else self.new + place.removeprefix(self.old)


class Rules:
    """Read from the catalogue, changed in memory by place, and saved by source."""

    def __init__(self, connection: Connection, tenant: str, store: Path | None = None) -> None:
        self._tenant, self._store = tenant, store and store.resolve()
        self._leads_to = cache(lambda way: place_of(Path(os.path.realpath(Path(self._store or "", path_of(way))))))
        self._saved = {row.name: row._asdict() for row in connection.execute(select(sources).filter_by(tenant=tenant))}
        self.roots: dict[str, Root] = {}
        self.by_place: dict[str, Rule] = {}
        for name, row in self._saved.items():
            self.roots[name] = Root(row["root"], row["is_named"], frozenset(row["addresses"]))
            self.by_place |= {places.joined(row["root"], below): _rule(rule) for below, rule in row["rules"].items()}
        hashed = connection.execute(select(path_access).filter_by(tenant=tenant))
        self.by_hash = {row.path: Access(**row.access).readers for row in hashed}
        self._saved_hashes = dict(self.by_hash)

    def nearest(self, place: str) -> tuple[str, Rule]:
        """The rule in force there, and its place. With none, the place is empty and everyone may read."""
        ruled = next((above for above in places.upwards(place) if above in self.by_place), "")
        return ruled, self.by_place.get(ruled, Rule())

    def readers(self, place: str) -> Access:
        """A link is no more open than the file that it points to."""
        access = self.nearest(place)[1].access
        if self.by_place and (target := link_target(place)):
            return narrowest(access, self.nearest(target)[1].access)
        return access

    def label(self, place: str) -> str:
        """A place as an operator reads it: the source's name, and the path in it."""
        name = self.source_of(place)
        if not name:
            return str(path_of(place))
        return name if place == self.roots[name].place else f"{name}:{places.relative(place, self.roots[name].place)}"

    def snapshot(self) -> Self:
        twin = copy.copy(self)
        twin.by_place = dict(self.by_place)
        return twin

    def moves_to(self, place: str, name: str | None) -> Iterator[FileMove]:
        """Find the sources that are now at, around or inside this place, and were elsewhere. Apply each as it comes."""
        if name in self.roots and not is_under(place, old := self.roots[name].place):
            if is_under(old, place):
                raise UsageError(f"The source {name} is {path_of(old)}, inside this path; choose another name.")
            yield FileMove(old, place)
        for known in sorted(self.roots, key=lambda known: self.roots[known].place):
            if (root := self.roots.get(known)) is None:
                continue
            for now in self._resolved(root.addresses).values():
                if now != root.place and (is_under(place, now) or is_under(now, place)) and path_of(now).is_dir():
                    yield FileMove(root.place, now)
                    break

    def move(self, move: FileMove) -> None:
        """The folder that is left keeps its restrictions by hash, in case it is ever ingested again."""
        for place in [place for place in self.by_place if move.of(place) != place]:
            rule = self.by_place.pop(place)
            if not (rule.access.is_open or rule.origin == "file" or places.is_gone(place)):
                self.by_hash[digest(place)] = rule.access
            there = self.by_place.get(move.of(place), rule)
            self.by_place[move.of(place)] = rule._replace(access=narrowest(rule.access, there.access))
        moved = {name: root for name, root in self.roots.items() if move.of(root.place) != root.place}
        taken = {move.of(root.place) for root in moved.values()}
        self.roots = {name: root for name, root in self.roots.items() if root.place not in taken}
        for name, root in moved.items():
            place = move.of(root.place)
            still_true = {address for address, now in self._resolved(root.addresses).items() if now == place}
            self.roots[name] = Root(place, root.is_named, frozenset(still_true | self._addresses(path_of(place))))

    def enter(self, folder: Path, name: str | None = None) -> None:
        """Make the folder a source, unless it is part of one. It takes in the unnamed sources inside it."""
        root = Root(place_of(folder.resolve()), name is not None, self._addresses(folder))
        if name in self.roots and self.roots[name].place != root.place:
            name, root = None, root._replace(is_named=False)  # a part of that source
        if same := next((known for known, other in self.roots.items() if other.place == root.place), None):
            other = self.roots.pop(same)
            name, root = (
                name or same,
                Root(root.place, root.is_named or other.is_named, root.addresses | other.addresses),
            )
        elif any(_implies(other, root) for other in self.roots.values()):
            return
        self.roots = {known: other for known, other in self.roots.items() if not _implies(root, other)}
        self.roots[name or self._free_name(root.place)] = root

    def recall(self, files: Iterable[str], moves: Iterable[FileMove]) -> None:
        """Put the rules that are known only by hash back in force, now that files show their paths."""
        above = {place for file in files for place in places.upwards(file)} if self.by_hash else ()
        back = [FileMove(move.new, move.old) for move in moves]
        for place in above:
            for was in (place, *(move.of(place) for move in back)):
                if access := self.by_hash.get(digest(was)):
                    self.by_place.setdefault(place, Rule(access))
            self.by_hash.pop(digest(place), None)

    def hide(self, place: str) -> None:
        """Keep a file's rule without its name."""
        if rule := self.by_place.pop(place, None):
            self.by_hash[digest(place)] = rule.access

    def save(self, connection: Connection) -> None:
        names = self._names_by_place()
        for place in sorted(self.by_place):
            if not self.source_of(place, names):
                folder = place if path_of(place).is_dir() else places.parent_of(place)
                names[folder] = self._free_name(folder)
                self.roots[names[folder]] = Root(folder)
        rows = {name: self._row(name, root) for name, root in self.roots.items()}
        for place, rule in self.by_place.items():
            row = rows[self.source_of(place, names)]
            row["rules"][places.relative(place, row["root"])] = _fields(rule)
        for name in {*rows, *self._saved}:
            if rows.get(name) != self._saved.get(name):
                connection.execute(delete(sources).filter_by(tenant=self._tenant, name=name))
                if name in rows:
                    connection.execute(insert(sources), rows[name])
        for path in {*self.by_hash, *self._saved_hashes}:
            if (access := self.by_hash.get(path)) != self._saved_hashes.get(path):
                connection.execute(delete(path_access).filter_by(tenant=self._tenant, path=path))
                if access:
                    connection.execute(
                        insert(path_access), {"tenant": self._tenant, "path": path, "access": _names(access)}
                    )

    def _row(self, name: str, root: Root) -> dict[str, Any]:
        about = {"root": root.place, "is_named": root.is_named, "addresses": sorted(root.addresses)}
        return {"tenant": self._tenant, "name": name, **about, "rules": {}}

    def source_of(self, place: str, names: dict[str, str] | None = None) -> str:
        """The name of the innermost source around a place, or nothing."""
        names = names or self._names_by_place()
        return next((names[above] for above in places.upwards(place) if above in names), "")

    def _names_by_place(self) -> dict[str, str]:
        return {root.place: name for name, root in self.roots.items()}

    def _free_name(self, place: str) -> str:
        steps = place.removeprefix(places.FILE).split("/")
        names = ("/".join(steps[-length:]) for length in range(1, len(steps) + 1))
        return next((name for name in names if name and name not in self.roots), place)

    def _addresses(self, folder: Path) -> frozenset[str]:
        typed, real = Path(os.path.normpath(folder.absolute())), folder.resolve()
        links = [typed] if typed != real and typed.resolve() == real else []
        found = list(links)
        with suppress(ValueError):  # Windows has no path from one drive to another
            found += [Path(os.path.relpath(path, self._store)) for path in (real, *links) if self._store]
        return frozenset(place_of(path).removeprefix(places.FILE) for path in found)

    def _resolved(self, addresses: Iterable[str]) -> dict[str, str]:
        """Where each leads now. A store that was moved to PostgreSQL has no folder to start from."""
        usable = sorted(address for address in addresses if self._store or Path(address).is_absolute())
        return {address: self._leads_to(address) for address in usable}


def link_target(place: str) -> str | None:
    path = path_of(place)
    return place_of(Path(os.path.realpath(path))) if os.path.islink(path) else None  # noqa: PTH114 (pathlib's raises)


def _implies(outer: Root, inner: Root) -> bool:
    """Whether every way to the inner folder leads through the outer one, so that it needs no source of its own."""
    if inner.is_named or not is_under(inner.place, outer.place):
        return False
    below = places.relative(inner.place, outer.place)
    return inner.addresses <= {Path(os.path.normpath(Path(address, below))).as_posix() for address in outer.addresses}


def _rule(fields: dict[str, Any]) -> Rule:
    access = Access(roles=fields["roles"], users=fields["users"])
    return Rule(access, fields.get("origin", "command"), fields.get("note", ""))


def _fields(rule: Rule) -> dict[str, Any]:
    return _names(rule.access) | {"origin": rule.origin, "note": rule.note}


def _names(access: Access) -> dict[str, Any]:
    return {"roles": list(access.roles), "users": list(access.users)}
