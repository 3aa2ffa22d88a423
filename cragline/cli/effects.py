"""cragline effects"""

import getpass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from cragline.cli import options
from cragline.cli.output import err, plain, print_list

if TYPE_CHECKING:
    from cragline.core.answer import Pending
    from cragline.storage.ledger import Ledger, Write

command = Typer(help="See the writes that tools have made, settle unknown ones, or stop all.", no_args_is_help=True)

By = Annotated[str | None, Option(help="Who is doing this. By default, your login name.", show_default=False)]


@command.command("list")
def list_effects(
    unknown: Annotated[bool, Option("--unknown", help="Only those whose outcome is unknown.")] = False,
    limit: Annotated[int, Option(min=1)] = 50,
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.AnyTenant = None,
    json: options.Json = False,
) -> None:
    """The latest writes, newest first."""
    ledger = _ledger(store)
    writes = ledger.latest(tenant=tenant, outcome="unknown" if unknown else None, limit=limit)
    print_list("effects", writes, _write, as_json=json)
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
    _ledger(store).settle(key, outcome, by=by or getpass.getuser())
    err.print(f"Write {key} is settled: it {outcome}.")


@command.command()
def stop(store: options.Store = options.DEFAULT_STORE, tenant: options.AnyTenant = None, by: By = None) -> None:
    """Let no worker start a write. Questions are still answered."""
    ledger = _ledger(store)
    ledger.stop_writes(tenant=tenant, by=by or getpass.getuser())
    _print_stops(ledger)


@command.command()
def allow(store: options.Store = options.DEFAULT_STORE, tenant: options.AnyTenant = None) -> None:
    """Undo `stop`."""
    ledger = _ledger(store)
    ledger.allow_writes(tenant=tenant)
    if not _print_stops(ledger):
        err.print("Writes are allowed.")


@command.command()
def waiting(
    store: options.Store = options.DEFAULT_STORE, tenant: options.AnyTenant = None, json: options.Json = False
) -> None:
    """The calls that wait for approval."""
    from cragline.storage.approvals import Approvals

    print_list("approvals", Approvals(options.database(store)).waiting(tenant), _approval, as_json=json)


def _write(write: "Write") -> str:
    from cragline.policies.effects import described

    call = described(write.tool, write.arguments) + (f", settled by {write.settled_by}" if write.settled_by else "")
    return f"{write.key}  {_time(write.first_sent_at)}  {write.outcome:<9}  {write.tenant}/{write.user_id}  {call}"


def _approval(pending: "Pending") -> str:
    from cragline.policies.effects import described

    whose, call = f"{pending.asker.tenant}/{pending.asker.id}", described(pending.tool, pending.arguments)
    return f"{pending.id}  run {pending.run_id}  until {_time(pending.expires_at)}  {whose}  {call}"


def _print_stops(ledger: "Ledger") -> bool:
    stops = ledger.stops()
    for tenant, by in stops.items():
        err.print(plain(f"Writes are stopped in {f'tenant {tenant}' if tenant else 'every tenant'}, by {by}."))
    return bool(stops)


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _ledger(store: str) -> "Ledger":
    from cragline.storage.ledger import Ledger

    return Ledger(options.database(store))
