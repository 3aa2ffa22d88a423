"""Rights in words: who may read, and why."""

from cragline.knowledge.catalogue import Listing
from cragline.knowledge.rights import places, rules_file
from cragline.knowledge.rights.rules import Rule, Rules, link_target
from cragline.policies.access import NOBODY, Access


def readers(access: Access) -> str:
    names = [*access.roles, *(f"user {user}" for user in access.users if user != NOBODY)]
    return "everyone" if access.is_open else ", ".join(names) or "nobody"


def origin(rule: Rule) -> str:
    match rule.origin:
        case "command":
            return "given by a command"
        case "file":
            return f"declared in {rules_file.NAME}"
        case "kept":
            return f"kept, because {rule.note}"


def held(doc_id: str, access: Access, wanted: Access) -> str:
    return f"{doc_id} is open to {readers(access)}, not to {readers(wanted)}: {_cause(access)}."


def kept(rules: Rules, place: str) -> str:
    rule, around = rules.by_place[place], rules.nearest(places.parent_of(place))[1]
    return f"{rules.label(place)} keeps a rule for {readers(rule.access)}, not {readers(around.access)}: {rule.note}."


def reasons(rules: Rules, listing: Listing) -> list[str]:
    """Why a document has the readers that it has."""
    access, place = listing.access, listing.source
    hold = [f"It is held back: {_cause(access)}."] if access.held else []
    if not place.startswith(places.FILE):
        return ["The application gave it these readers, with upsert, sync or set_access."]
    if not access.inherited:
        whose = (
            "Its row names its own readers" if access.from_row else "It has its own readers, from set_access or its row"
        )
        return [f"{whose}, which win over the rules.", *hold]
    found = [_rule_over(rules, place)]
    if target := link_target(place):
        found.append(f"It is a link, and no more open than its target. {_rule_over(rules, target)}")
    return found + hold


def _rule_over(rules: Rules, place: str) -> str:
    ruled, rule = rules.nearest(place)
    if not ruled:
        return f"No rule covers {rules.label(place)}, which leaves it to everyone."
    return f"The nearest rule, {rules.label(ruled)}, is for {readers(rule.access)} ({origin(rule)})."


def _cause(access: Access) -> str:
    if access.held and access.held.text_of is not None:
        return f"it matches {access.held.text_of or 'another file'}, which had other readers"
    return "its rule has readers who could not read it before"
