"""What an ingestion does before it reads a file: find its sources, bring their rules up to date, and narrow."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select

from cragline.core.errors import UsageError
from cragline.knowledge import catalogue
from cragline.knowledge.catalogue import Listing
from cragline.knowledge.edit import Edit
from cragline.knowledge.rights import fingerprints, places, rules_file
from cragline.knowledge.rights.carrying import carry, twin_folders
from cragline.knowledge.rights.known_texts import KnownTexts
from cragline.knowledge.rights.limits import Limit, limit_of, limited
from cragline.knowledge.rights.places import is_under, located, name_of, parent_of, path_of, place_of
from cragline.knowledge.rights.rules import FileMove, Rule, Rules, link_target
from cragline.knowledge.rights.rules_file import RulesFile
from cragline.policies.access import Access, covers
from cragline.storage.tables.catalogue import documents, stamps


class IngestOrder(NamedTuple):
    """What the command says."""

    paths: Sequence[Path]
    #: The readers that it gives to those paths, if any.
    access: Access | None = None
    source: str | None = None
    widen: bool = False


class Plan:
    """One transaction makes it, so that an interruption leaves the new rules and the narrower rights, or neither."""

    def __init__(
        self,
        edit: Edit,
        tenant: str,
        store: Path | None,
        order: IngestOrder,
        files: Mapping[str, str | None],
        found: Sequence[Path],
    ) -> None:
        """`files` has each file's hash by its place, and `found` are the folders among them with a file of rules."""
        self._edit, self._tenant, self.order, self.files = edit, tenant, order, files
        roots = {path: place_of(located(path)) for path in order.paths}
        self.roots = set(roots.values())
        self.rules = Rules(edit.connection, tenant, store)
        declared = _rules_files(self.roots, found)
        self._enter_sources(declared)
        links = [(*link, root) for path, root in roots.items() for link in places.folder_links(path)]
        declared |= _rules_files({*(link for link, _, _ in links), *filter(None, map(link_target, files))})
        #: The rules that the stored documents' rights came from.
        self.before = self.rules.snapshot()
        self.stored = catalogue.listings(edit.connection, tenant, places.under(documents.c.source, places.FILE))
        self.stamps = {
            row.source: row.stamp for row in edit.connection.execute(select(stamps).filter_by(tenant=tenant))
        }
        #: Every place that has a stored document at or under it.
        self.occupied = {
            above for place in {old.source for old in self.stored.values()} for above in places.upwards(place)
        }
        #: The ids of the documents that lost readers.
        self.narrowed: set[str] = set()
        self._declare(declared)
        self._obey()
        self._narrow()
        hashes = fingerprints.file_hashes(edit.connection, tenant)
        self.known = KnownTexts(edit.connection, tenant, self.stored.values(), hashes)
        new = {place: now for place, now in files.items() if place not in self.occupied}
        #: From each known folder to a new one that seems to be a copy of it.
        self.twins = twin_folders(self.known.texts, new)
        if not order.widen:
            aliases = [FileMove(alias, root) for _, alias, root in links]
            carry(self.rules, self.before, self.known.texts, new, self._is_new, twins=self.twins, aliases=aliases)
        unread = {place: self.rules.readers(place) for place, now in files.items() if now != hashes.get(place, "")}
        restricted = {
            place: (access.replace(inherited=True), files[place])
            for place, access in unread.items()
            if not access.is_open
        }
        fingerprints.note_unread(edit.connection, tenant, restricted)
        self.rules.save(edit.connection)

    def has(self, place: str) -> bool:
        """Whether a place is under one of the command's paths."""
        return not self.roots.isdisjoint(places.upwards(place))

    def _is_new(self, place: str) -> bool:
        return self.has(place) and place not in self.occupied

    def _enter_sources(self, declared: Mapping[str, RulesFile]) -> None:
        folders: dict[Path, str | None] = {}
        for path in self.order.paths:
            folder = places.as_typed(path) if path.is_dir() else places.as_typed(path).parent
            folders |= {above: None for above in reversed(folder.parents) if place_of(above.resolve()) in declared}
            folders[folder] = self.order.source
        named = {place: rules.source for place, rules in declared.items() if rules.source}
        if len(set(named.values())) < len(named):
            raise UsageError(f"Two {rules_file.NAME} files under these paths name the same source; give each its own.")
        folders = {path_of(place): None for place in named} | folders
        # A document's URI goes through the links that its path names, and is otherwise out of date after a move.
        moves, reread = [], any(place_of(path.absolute()) in self.roots for path in self.order.paths)
        for folder, given in folders.items():
            place = place_of(folder.resolve())
            name = named.get(place, given)
            if given not in (None, name):
                raise UsageError(f"{folder / rules_file.NAME} names its source {name}; leave out --source.")
            for move in self._moves_to(place, name):
                self.rules.move(move)
                self._edit.relocate(self._tenant, *move, reread=reread)
                moves.append(move)
            self.rules.enter(folder, name)
        self.rules.recall(self.files, moves)

    def _moves_to(self, place: str, name: str | None) -> Iterator[FileMove]:
        """Also from a folder of the same name that is gone, if most of its files are here unchanged."""
        yield from self.rules.moves_to(place, name)
        others = [root.place for root in self.rules.roots.values()]
        if any(is_under(place, other) for other in others):
            return
        for old in (other for other in others if name_of(other) == name_of(place) and places.is_gone(other)):
            move = FileMove(old, place)
            had = fingerprints.file_hashes(self._edit.connection, self._tenant, places.under(stamps.c.source, old))
            if 2 * sum(self.files.get(move.of(file)) == was for file, was in had.items()) > len(had):
                yield move
                return

    def _declare(self, declared: Mapping[str, RulesFile]) -> None:
        """A restriction that its file no longer declares is kept, or new files there would be published."""
        wanted: dict[str, Rule] = {}
        for folder, written in declared.items():
            for below, access in written.rules.items():
                place = places.joined(folder, below)
                if wanted.setdefault(place, Rule(access, "file", below)).access != access:
                    raise UsageError(f"Two {rules_file.NAME} files differ on {path_of(place)}; keep one rule for it.")
        removed = {
            place: rule
            for place, rule in self.rules.by_place.items()
            if rule.origin == "file" and place not in wanted and self._has_looked_in(declaring_folder(place, rule))
        }
        self.rules.by_place = {
            place: rule for place, rule in self.rules.by_place.items() if place not in removed
        } | wanted
        for place, rule in sorted(removed.items()):
            around = self.rules.nearest(place)[1].access
            if not (covers(rule.access, around) or places.is_gone(place)):
                self.rules.by_place[place] = Rule(rule.access, "kept", f"{rules_file.NAME} no longer declares it")

    def _has_looked_in(self, folder: str) -> bool:
        return self.has(folder) or any(is_under(root, folder) for root in self.roots)

    def _obey(self) -> None:
        rules, access = self.rules.by_place, self.order.access
        for place in [place for place, rule in rules.items() if rule.origin == "kept"] if self.order.widen else ():
            if self.has(place):
                del rules[place]
        for root in self.roots if access else ():
            rule = rules.get(root)
            if access and not (rule and rule.origin == "file"):
                rules[root] = Rule(access)
            elif rule and rule.access != access:
                file = path_of(declaring_folder(root, rule)) / rules_file.NAME
                raise UsageError(
                    f"{file} says who may read {path_of(root)}; change it there, and give no roles or users."
                )

    def _narrow(self) -> None:
        """Rights widen only as each file is read. Every document is looked at, since a link may point anywhere."""
        changed: dict[Access, list[Listing]] = {}
        readers = {place: self.rules.readers(place) for place in {old.source for old in self.stored.values()}}
        for old in self.stored.values():
            if old.access.inherited:
                limit = limit_of(old.source, old.access, self.before)
            elif self._is_overruled(old):
                limit = Limit(old.access.readers, old.source)
            else:
                continue
            if (access := limited(old.source, readers[old.source], [limit])) != old.access:
                changed.setdefault(access, []).append(old)
        for access, stored in changed.items():
            self._edit.set_access(self._tenant, stored, access)
            self.stored |= {old.id: old._replace(access=access) for old in stored}
            self.narrowed.update(old.id for old in stored if old.access.readers != access.readers)

    def _is_overruled(self, old: Listing) -> bool:
        """Readers for a file replace those from `set_access`. Readers for a folder close what that had opened."""
        if self.order.access is None or old.access.from_row:
            return False
        return old.source in self.roots or (old.access.is_open and self.has(old.source))


def _rules_files(below: Iterable[str], found: Iterable[Path] = ()) -> dict[str, RulesFile]:
    """By the place of their folder: those above these places, and those in the folders that were found."""
    above = map(path_of, {folder for place in below for folder in places.upwards(parent_of(place))})
    folders = {*found, *filter(rules_file.is_in, above)}
    return {place_of(folder): rules_file.read_rules(folder) for folder in sorted(folders)}


def declaring_folder(place: str, rule: Rule) -> str:
    return place if rule.note == "." else place.removesuffix(f"/{rule.note}")
