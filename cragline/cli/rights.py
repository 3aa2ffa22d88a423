"""cragline rights"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from cragline.cli import options
from cragline.cli.output import out, plain, print_json

if TYPE_CHECKING:
    from cragline.knowledge.catalogue import Listing
    from cragline.knowledge.rights.rules import Rules


def command(
    documents: Annotated[list[str] | None, Argument(help="Ids, files or folders.", show_default=False)] = None,
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.Tenant = "default",
    as_json: options.Json = False,
) -> None:
    """Show who may read a document, and why. With none, show every source, its rules, and what is held back."""
    from cragline.knowledge import catalogue
    from cragline.knowledge.rights import wording
    from cragline.knowledge.rights.rules import Rules

    with options.database(store).read() as connection:
        rules, stored = Rules(connection, tenant), catalogue.listings(connection, tenant)
    if documents:
        shown = [listing for name in documents for listing in _meant(name, stored, tenant)]
    else:
        shown = [listing for listing in stored.values() if listing.access.held]
    sources = [] if documents else _sources(rules)
    if as_json:
        return print_json({"sources": sources, "documents": [_fields(rules, listing) for listing in shown]})
    for source in sources:
        _print_source(source)
    if not (documents or sources):
        out.print(plain(f"The tenant {tenant} has no sources; `cragline ingest PATH` adds one."))
    for listing in shown:
        out.print(plain(f"{listing.id} may be read by {wording.readers(listing.access)}."))
        for reason in wording.reasons(rules, listing):
            out.print(plain(f"  {reason}"))
    return None


def _meant(name: str, stored: dict[str, "Listing"], tenant: str) -> list["Listing"]:
    from cragline.core.errors import UsageError
    from cragline.knowledge.rights.places import is_under, located, place_of

    if name in stored:
        return [stored[name]]
    place = place_of(located(Path(name).expanduser()))
    by_path = [listing for listing in stored.values() if is_under(listing.source, place)]
    found = by_path or [listing for listing in stored.values() if f"/{name.strip('/')}/" in f"/{listing.id}/"]
    if not found:
        raise UsageError(f"The tenant {tenant} has no document at {name}; `cragline docs --all` lists the ids.")
    return found


def _sources(rules: "Rules") -> list[dict[str, Any]]:
    from cragline.knowledge.rights import places, wording

    found: dict[str, list[dict[str, Any]]] = {name: [] for name in sorted(rules.roots)}
    for place, rule in sorted(rules.by_place.items()):
        name = rules.source_of(place)
        about = {"path": places.relative(place, rules.roots[name].place), "readers": wording.readers(rule.access)}
        names = rule.access.model_dump(include={"roles", "users"})
        found[name].append(about | names | {"origin": wording.origin(rule), "missing": places.is_gone(place)})
    folders = {name: str(places.path_of(root.place)) for name, root in rules.roots.items()}
    return [{"name": name, "folder": folders[name], "rules": its_rules} for name, its_rules in found.items()]


def _print_source(source: dict[str, Any]) -> None:
    out.print(plain(f"Source {source['name']}, at {source['folder']}"))
    width = max((len(rule["path"]) for rule in source["rules"]), default=0)
    for rule in source["rules"]:
        missing = "; the path is missing" if rule["missing"] else ""
        out.print(plain(f"  {rule['path']:<{width}}  {rule['readers']} ({rule['origin']}{missing})"))
    if not source["rules"]:
        out.print("  It has no rules of its own.")


def _fields(rules: "Rules", listing: "Listing") -> dict[str, Any]:
    from cragline.knowledge.rights import wording

    names = listing.access.model_dump(include={"roles", "users"})
    return {
        "doc_id": listing.id,
        **names,
        "held": bool(listing.access.held),
        "reasons": wording.reasons(rules, listing),
    }
