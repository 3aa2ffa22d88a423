"""Holding text back: a document gets the readers that its rule gives and that its text had before."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

from cragline.knowledge.rights import places
from cragline.knowledge.rights.rules import Rules
from cragline.policies.access import Access, Hold, covers, narrowest


class Limit(NamedTuple):
    """Who could read some text before."""

    readers: Access
    #: The place of the rule that they came from. It is empty if they came from anything else.
    rule: str = ""
    #: The id of the document that the text was in, or None if that is the limited document itself.
    text_of: str | None = None


def limit_of(place: str, access: Access, rules: Rules) -> Limit:
    """The limit that a document's present rights set on its future ones."""
    if hold := access.held:
        return Limit(access.readers, "" if hold.levels is None else places.parent_of(place, hold.levels), hold.text_of)
    ruled, rule = rules.nearest(place)
    return Limit(access.readers, ruled if access.inherited and rule.access == access.readers else "")


def limited(place: str, wanted: Access, limits: Iterable[Limit]) -> Access:
    """The wanted readers, less those whom a limit keeps out."""
    if not (binding := [limit for limit in limits if not covers(limit.readers, wanted)]):
        return wanted.readers.replace(inherited=True)
    rule = binding[0].rule if len({limit.rule for limit in binding}) == 1 else ""
    hold = Hold(
        text_of=next((limit.text_of for limit in binding if limit.text_of is not None), None),
        levels=places.levels_between(place, rule) if rule and places.is_under(place, rule) else None,
    )
    readers = reduce(narrowest, (limit.readers for limit in binding), wanted.readers)
    return readers.replace(inherited=True, held=hold)
