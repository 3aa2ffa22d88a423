"""Who may read each document that an ingestion reads, and what the report says about it."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from cragline.core.documents import Document
from cragline.knowledge import catalogue
from cragline.knowledge.catalogue import Listing
from cragline.knowledge.edit import Edit
from cragline.knowledge.rights import fingerprints, places, wording
from cragline.knowledge.rights.known_texts import Match
from cragline.knowledge.rights.limits import Limit, limit_of, limited
from cragline.knowledge.rights.plan import Plan
from cragline.knowledge.rights.rules import Rules
from cragline.policies.access import Access, covers, narrowest
from cragline.storage.database import Database

#: Gives a document's rights from the one that it replaces, in the transaction that writes it. A dry run has none.
Decide = Callable[[Edit | None, Listing | None], Access]


class RightsDecisions:
    def __init__(self, plan: Plan, database: Database, tenant: str, *, dry_run: bool) -> None:
        self._plan, self._database, self._tenant, self._dry_run = plan, database, tenant, dry_run
        #: Sentences for the report, by document id.
        self._held: dict[str, str] = {}
        self.widened: dict[str, str] = {}
        self._ruled = cache(plan.rules.readers)
        self._latest: tuple[Edit, Rules] | None = None
        kinds = {known.access for known in plan.known.texts} | set(map(self._ruled, plan.files))
        #: Where all text has the same readers, none can be in the wrong place.
        self._must_compare = len({access.readers for access in kinds}) > 1

    @property
    def held(self) -> list[str]:
        rules = self._plan.rules
        in_force = sorted({rules.nearest(place)[0] for place in self._plan.files} - {""})
        kept = [wording.kept(rules, place) for place in in_force if rules.by_place[place].origin == "kept"]
        return [*kept, *self._held.values()]

    def wanted(self, place: str, own: Access | None) -> Access:
        return own or self._ruled(place)

    def about(self, document: Document, place: str, own: Access | None, *, is_row: bool) -> Decide:
        """Compare the text with what is known, which is slow, and leave the rest for the transaction."""
        if own or not self._must_compare:
            return partial(self._decide, document.id, place, own, [], [])
        known, old = self._plan.known, self._plan.stored.get(document.id)
        known.load_phrases(self._database, keep=not self._dry_run)
        hashes = fingerprints.phrases(document.text)
        if old:  # the text that it has already is limited by the rights that it has already
            hashes = np.setdiff1d(hashes, fingerprints.phrases(self._text_of(old)), assume_unique=True)
        has_own = old and old.source == place and not old.access.inherited
        readers = old.access.readers if old and has_own else self._ruled(place)
        matches = list(known.found_in(hashes, readers))
        if not old:
            matches += self._alike(document.id, place, is_row=is_row, is_readable=known.is_readable(hashes, readers))
        # Text that is shared with a folder counts as having been under its rule, which the command then lifts.
        ours = self._plan.rules.nearest(place)[0]
        limits = [
            self._limit(match)._replace(rule=ours) if self._is_shared(match, place) else self._limit(match)
            for match in matches
        ]
        stale = [listing.id for listing in known.left_behind(hashes) if not covers(readers, listing.access)]
        return partial(self._decide, document.id, place, None, limits, stale)

    def _text_of(self, old: Listing) -> str:
        with self._database.read() as connection:
            return catalogue.text(connection, old.key)

    def _alike(self, doc_id: str, place: str, *, is_row: bool, is_readable: bool) -> Iterator[Match]:
        """For a new document: restricted files with its bytes that were never read, and gone ones with its name."""
        known = self._plan.known
        for same in known.unread_with_bytes(self._plan.files[place]):
            if same.place != place:
                yield Match(same, known.has_left(same))
        if is_readable:
            return
        for namesake in known.gone_with_name(places.name_of(place)):
            yield Match(namesake, has_moved=False)
        if (removed := known.removed_with_id(doc_id)) and (is_row or removed.place == place):
            yield Match(removed, has_moved=False)

    def _limit(self, match: Match) -> Limit:
        limit = limit_of(match.known.place, match.known.access, self._plan.before)
        return limit._replace(text_of=match.known.doc_id or "")

    def _is_shared(self, match: Match, place: str) -> bool:
        """Whether this is a copy, such as of a handbook, in a new folder that the command gives readers of its own."""
        plan, theirs = self._plan, self._limit(match).rule
        ours = plan.rules.nearest(place)[0]
        if match.has_moved or match.known.access.held or theirs in ("", match.known.place):
            return False
        is_new = plan.order.access is not None and ours in plan.roots and ours not in plan.occupied
        # Deeper in its folder than the original is in its own, it may be a restricted part of a copied tree.
        if not is_new or places.levels_between(place, ours) > places.levels_between(match.known.place, theirs):
            return False
        # So it is in a copy of a folder around the original's, such as the next release.
        return not any(
            places.is_under(places.parent_of(theirs), twin.old) and places.is_under(ours, twin.new)
            for twin in plan.twins
        )

    def _decide(
        self,
        doc_id: str,
        place: str,
        own: Access | None,
        limits: list[Limit],
        stale: list[str],
        edit: Edit | None,
        old: Listing | None,
    ) -> Access:
        wanted = own or narrowest(self._ruled(place), self._rules_now(edit).readers(place))
        is_set = old is not None and old.source == place and not (old.access.inherited or old.access.from_row)
        if edit and stale:
            self._narrow(edit, stale, wanted, doc_id)
        if old and is_set and not own and all(covers(limit.readers, old.access) for limit in limits):
            return old.access
        earlier = [limit_of(old.source, old.access, self._plan.before)] if old else []
        if old and own and not (is_set or old.access.held):
            self._report(doc_id, own, own, earlier)
            return own.replace(from_row=True)  # the row itself says so
        limits = [*earlier, *limits]
        access = limited(place, wanted, [limit for limit in limits if not self._is_lifted(limit, place)])
        self._report(doc_id, access, wanted, limits)
        return access.replace(inherited=False, from_row=True) if own else access

    def _rules_now(self, edit: Edit | None) -> Rules:
        """Another process may have narrowed a rule since the plan was made."""
        if edit is None:
            return self._plan.rules
        if self._latest is None or self._latest[0] is not edit:
            self._latest = edit, Rules(edit.connection, self._tenant)
        return self._latest[1]

    def _is_lifted(self, limit: Limit, place: str) -> bool:
        """Whether the command says that the limit no longer holds for this file."""
        order, ruled = self._plan.order, self._plan.rules.nearest(place)[0]
        if order.widen or order.access is None or ruled not in self._plan.roots:
            return order.widen
        is_changed = self._plan.before.by_place.get(ruled) != self._plan.rules.by_place[ruled]
        if limit.rule == ruled or (ruled == place and is_changed):
            return True
        # The text was put in a folder inside the one that it was in, as from `co` into `co/hr`.
        return bool(limit.rule) and places.is_under(ruled, limit.rule) and (is_changed or not order.access.is_open)

    def _narrow(self, edit: Edit, doc_ids: list[str], readers: Access, moved_to: str) -> None:
        """The old document of a file that has moved is no more open than its new place, until it is pruned."""
        for old in catalogue.named(edit.connection, self._tenant, doc_ids).values():
            if old.id != moved_to and places.is_gone(old.source):
                access = limited(old.source, old.access, [Limit(readers.readers, text_of=moved_to)])
                edit.set_access(self._tenant, [old], access if access.held else old.access)

    def _report(self, doc_id: str, access: Access, wanted: Access, limits: list[Limit]) -> None:
        if access.held:
            self._held[doc_id] = wording.held(doc_id, access, wanted)
        if passed := next((limit for limit in limits if not covers(limit.readers, access)), None):
            self.widened[doc_id] = f"{doc_id}: from {wording.readers(passed.readers)} to {wording.readers(access)}."
