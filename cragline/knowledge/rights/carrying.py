"""A restricted folder that is renamed or copied takes its rule along, which also covers the new files in it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, reduce
from typing import NamedTuple

from cragline.knowledge.rights import places
from cragline.knowledge.rights.known_texts import EMPTY_FILE, Known
from cragline.knowledge.rights.places import name_of, parent_of
from cragline.knowledge.rights.rules import Rule, Rules
from cragline.policies.access import Access, covers, narrowest


class _Origin(NamedTuple):
    """The rule over a known file. A file with rights of its own counts as having a rule."""

    place: str
    readers: Access
    #: How far below the rule the file was.
    levels: int


def carry(
    rules: Rules, before: Rules, known: Iterable[Known], files: Mapping[str, str | None], is_new: Callable[[str], bool]
) -> None:
    """Keep a rule on each new place whose files, given with their hashes, show that it came from a restricted one."""
    arrivals: defaultdict[str, set[_Origin]] = defaultdict(set)
    for new, origin in _arrivals(before, known, files) if files else ():
        if is_new(new) and new not in rules.by_place:
            arrivals[new].add(origin)
    for new, origins in sorted(arrivals.items()):  # the outer ones first
        around = rules.nearest(parent_of(new))[1].access
        readers = reduce(narrowest, (_carried(origin, before, around) for origin in origins))
        if readers != around:
            old = "another file" if new in files else rules.label(min(origin.place for origin in origins))
            rules.by_place[new] = Rule(readers, "kept", f"it came from {old}")


def _carried(origin: _Origin, before: Rules, around: Access) -> Access:
    """A folder that was moved into a narrower one is no more open than that."""
    was_around = before.nearest(parent_of(origin.place))[1].access
    return origin.readers if covers(around, was_around) else narrowest(origin.readers, around)


def _arrivals(before: Rules, known: Iterable[Known], files: Mapping[str, str | None]) -> Iterator[tuple[str, _Origin]]:
    """Where a rule would be now, going by each file that has a known file's bytes or its path under the rule."""
    by_bytes, by_path = _origins(before, known)
    is_gone, sources = cache(places.is_gone), {root.place for root in before.roots.values()}
    for place, file_hash in files.items():
        for origin in by_bytes.get(file_hash, ()):
            new = parent_of(place, origin.levels)
            if is_gone(origin.place) or name_of(new) == name_of(origin.place):
                yield new, origin
        for folder in places.upwards(parent_of(place)):
            for origin in by_path.get(places.relative(place, folder), ()):
                new = parent_of(place, origin.levels)
                # Unrelated sources often share a name, such as `docs`, and so do unrelated files.
                is_twin = origin.levels and origin.place not in sources and name_of(new) == name_of(origin.place)
                if is_gone(origin.place) or is_twin or new == origin.place:
                    yield new, origin


def _origins(before: Rules, known: Iterable[Known]) -> tuple[dict[str | None, set[_Origin]], dict[str, set[_Origin]]]:
    """By the hash of a file, and by its path under its rule."""
    by_bytes: defaultdict[str | None, set[_Origin]] = defaultdict(set)
    by_path: defaultdict[str, set[_Origin]] = defaultdict(set)
    for text in known:
        ruled, rule = before.nearest(text.place) if text.access.inherited else (text.place, Rule(text.access.readers))
        if rule.access.is_open or text.access.from_row:
            continue
        origin = _Origin(ruled, rule.access, places.levels_between(text.place, ruled))
        by_path[places.relative(text.place, ruled) if origin.levels else name_of(ruled)].add(origin)
        if text.file_hash not in (None, EMPTY_FILE):
            by_bytes[text.file_hash].add(origin)
    return by_bytes, by_path
