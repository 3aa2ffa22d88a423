"""A restricted folder that is renamed, copied or linked takes its rule along, which also covers the new files in it."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, reduce
from typing import NamedTuple

from cragline.knowledge.rights import places
from cragline.knowledge.rights.known_texts import EMPTY_FILE, Known
from cragline.knowledge.rights.places import is_under, name_of, parent_of
from cragline.knowledge.rights.rules import FileMove, Rule, Rules
from cragline.policies.access import Access, covers, narrowest

#: A file that more folders have, such as a licence, does not show which of them was copied.
_MOST_ORIGINALS = 20


class _Origin(NamedTuple):
    """The rule over a known file. A file with rights of its own counts as having a rule."""

    place: str
    readers: Access
    #: How far below the rule the file was.
    levels: int


def carry(
    rules: Rules,
    before: Rules,
    known: Sequence[Known],
    files: Mapping[str, str | None],
    is_new: Callable[[str], bool],
    *,
    twins: Iterable[FileMove],
    aliases: Sequence[FileMove],
) -> None:
    """Keep a rule on each new place that came from a restricted one.

    `files` are the new ones, with their hashes. `aliases` lead from where a path's links stand to where the path is.
    """
    if not files:
        return
    for alias in aliases:
        ruled, rule = rules.nearest(alias.old)
        around = rules.nearest(alias.new)[1].access
        is_narrower = covers(around, rule.access) and rule.access != around
        if is_narrower and is_new(alias.new) and alias.new not in rules.by_place:
            rules.by_place[alias.new] = Rule(rule.access, "kept", f"it was reached through {rules.label(ruled)}")
    arrivals: defaultdict[str, set[_Origin]] = defaultdict(set)
    for new, origin in (*_arrivals(before, known, files), *_counterparts(before, [*twins, *aliases], files)):
        if is_new(new) and new not in rules.by_place:
            arrivals[new].add(origin)
    for new, origins in sorted(arrivals.items()):  # the outer ones first
        around = rules.nearest(parent_of(new))[1].access
        readers = reduce(narrowest, (_carried(origin, before, around) for origin in origins))
        if readers != around:
            old = "another file" if new in files else rules.label(min(origin.place for origin in origins))
            rules.by_place[new] = Rule(readers, "kept", f"it came from {old}")


def twin_folders(known: Iterable[Known], files: Mapping[str, str | None]) -> set[FileMove]:
    """The known folders and the new ones that have a file of the same bytes at the same path."""
    originals: defaultdict[tuple[str, str | None], set[str]] = defaultdict(set)
    for text in known if files else ():
        if text.file_hash not in (None, EMPTY_FILE):
            originals[name_of(text.place), text.file_hash].add(text.place)
    twins = set()
    for place, file_hash in files.items():
        same = originals.get((name_of(place), file_hash), set())
        for original in same if len(same) <= _MOST_ORIGINALS else ():
            pairs = map(FileMove, places.upwards(original), places.upwards(place))
            if twin := next((pair for pair in pairs if name_of(pair.old) != name_of(pair.new)), None):
                twins.add(twin)
    return twins


def _counterparts(before: Rules, twins: Iterable[FileMove], files: Iterable[str]) -> Iterator[tuple[str, _Origin]]:
    """Where a restriction would be, going by its path alone: in a twin of a folder above it, or in another case."""
    present: defaultdict[str, list[str]] = defaultdict(list)
    for place in {above for file in files for above in places.upwards(file)}:
        present[_folded(place)].append(place)
    restricted = {
        place: rule.access
        for place, rule in before.by_place.items()
        if not covers(rule.access, before.nearest(parent_of(place))[1].access)
    }
    inside: defaultdict[str, list[str]] = defaultdict(list)
    for ruled in restricted:
        for folder in places.upwards(parent_of(ruled)):
            inside[folder].append(ruled)
    expected = [(ruled, twin.new + ruled.removeprefix(twin.old)) for twin in twins for ruled in inside[twin.old]]
    for ruled, there in (*expected, *((ruled, ruled) for ruled in restricted)):
        for new in present.get(_folded(there), ()):
            if new != ruled:
                yield new, _Origin(ruled, restricted[ruled], 0)


def _folded(place: str) -> str:
    return unicodedata.normalize("NFC", place).casefold()


def _carried(origin: _Origin, before: Rules, around: Access) -> Access:
    """A folder that was moved into a narrower one is no more open than that."""
    was_around = before.nearest(parent_of(origin.place))[1].access
    return origin.readers if covers(around, was_around) else narrowest(origin.readers, around)


def _arrivals(before: Rules, known: Sequence[Known], files: Mapping[str, str | None]) -> Iterator[tuple[str, _Origin]]:
    """Where a rule would be now, going by each file that has a known file's bytes or its path under the rule."""
    by_bytes, by_path = _origins(before, known)
    is_gone, sources = cache(places.is_gone), {root.place for root in before.roots.values()}
    sizes = Counter(before.nearest(place)[0] for place in {text.place for text in known if text.listing})
    copies: Counter[tuple[str, str]] = Counter()
    for place, file_hash in files.items():
        for origin in by_bytes.get(file_hash, ()):
            new = parent_of(place, origin.levels)
            copies[new, origin.place] += not is_under(new, origin.place)
            # Most of a folder's files show a copy of it. One alone may have been filed there, unless the name agrees.
            least = 1 if origin.levels and name_of(new).startswith(name_of(origin.place)) else 2
            is_copy = copies[new, origin.place] >= max(least, sizes[origin.place] // 2 + 1)
            if is_copy or is_gone(origin.place) or name_of(new) == name_of(origin.place):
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
