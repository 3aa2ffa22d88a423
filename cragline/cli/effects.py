"""cragline effects"""

import getpass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from cragline.cli import options

if TYPE_CHECKING:
    from cragline.storage.ledger import Ledger

command = Typer(help="See the writes that tools have made, settle unknown ones, or stop all.", no_args_is_help=True)

AnyTenant = Annotated[str | None, Option("--tenant", help="One tenant, in place of all.", show_default=False)]
By = Annotated[str | None, Option(help="Who is doing this. By default, your login name.", show_default=False)]


@command.command("list")
def list_effects(
    unknown: Annotated[bool, Option("--unknown", help="Only those whose outcome is unknown.")] = False,
    limit: Annotated[int, Option(min=1)] = 50,
    store: options.Store = options.DEFAULT_STORE,
    tenant: AnyTenant = None,
    json: options.Json = False,
) -> None:
    """The latest writes, newest first."""
    from cragline.cli.output import err, out, plain, print_json
    from cragline.policies.effects import described

    ledger = _ledger(store)
    rows = ledger.latest(tenant=tenant, outcome="unknown" if unknown else None, limit=limit)
    if json:
        print_json({"effects": [row.model_dump(mode="json") for row in rows]})
    elif not rows:
        err.print("There are none.")
    for row in () if json else rows:
        call = described(row.tool, row.arguments) + (f", settled by {row.settled_by}" if row.settled_by else "")
        out.print(plain(f"{row.key}  {_time(row.first_sent_at)}  {row.outcome:<9}  {row.tenant}/{row.user_id}  {call}"))
    _print_stops(ledger)


@command.command()
def settle(
    key: Annotated[str, Argument(help="The write's idempotency key.")],
    outcome: Annotated[
        Literal["succeeded", "failed"], Argument(help="`failed` only if it did not happen, and no longer can.")
    ],
    store: options.Store = options.DEFAULT_STORE,
    by: By = None,
) -> None:
    """Say what became of a write whose outcome is unknown. Its asker can then make that call again."""
    from cragline.cli.output import err

    _ledger(store).settle(key, outcome, by=by or getpass.getuser())
    err.print(f"Write {key} is settled: it {outcome}.")


@command.command()
def stop(store: options.Store = options.DEFAULT_STORE, tenant: AnyTenant = None, by: By = None) -> None:
    """Let no worker start a write. Questions are still answered."""
    ledger = _ledger(store)
    ledger.stop_writes(tenant=tenant, by=by or getpass.getuser())
    _print_stops(ledger)


@command.command()
def allow(store: options.Store = options.DEFAULT_STORE, tenant: AnyTenant = None) -> None:
    """Undo `stop`."""
    from cragline.cli.output import err

    ledger = _ledger(store)
    ledger.allow_writes(tenant=tenant)
    if not _print_stops(ledger):
        err.print("Writes are allowed.")


@command.command()
def waiting(store: options.Store = options.DEFAULT_STORE, tenant: AnyTenant = None, json: options.Json = False) -> None:
    """The calls that wait for approval."""
    from cragline.cli.output import err, out, plain, print_json
    from cragline.policies.effects import described
    from cragline.storage.approvals import Approvals

    found = Approvals(options.database(store)).waiting(tenant)
    if json:
        print_json({"approvals": [pending.model_dump(mode="json") for pending in found]})
    elif not found:
        err.print("There are none.")
    for one in () if json else found:
        whose, call = f"{one.asker.tenant}/{one.asker.id}", described(one.tool, one.arguments)
        out.print(plain(f"{one.id}  run {one.run_id}  until {_time(one.expires_at)}  {whose}  {call}"))


def _print_stops(ledger: "Ledger") -> bool:
    from cragline.cli.output import err, plain

    stops = ledger.stops()
    for tenant, by in stops.items():
        err.print(plain(f"Writes are stopped in {f'tenant {tenant}' if tenant else 'every tenant'}, by {by}."))
    return bool(stops)


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _ledger(store: str) -> "Ledger":
    from cragline.storage.ledger import Ledger

    return Ledger(options.database(store))
