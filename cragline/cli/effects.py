"""cragline effects"""

import getpass
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from typer import Argument, Option, Typer

from cragline.cli import options
from cragline.cli.approvals import as_text, utc
from cragline.cli.output import err, plain, print_list

if TYPE_CHECKING:
    from cragline.runtime.call import World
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
    """The calls that wait for approval, each with its conversation, its policy and the asker's like calls."""
    from cragline.core.loop import run_sync
    from cragline.runtime.reviews import review

    world = _world(store)
    reviews = [run_sync(review(world, pending, None, [])) for pending in world.approvals.waiting(tenant)]
    print_list("approvals", reviews, as_text, as_json=json)


@command.command()
def decided(
    limit: Annotated[int, Option(min=1)] = 50,
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.AnyTenant = None,
    json: options.Json = False,
) -> None:
    """The latest approvals that were given or refused: by whom, why, and what became of the write."""
    from cragline.runtime import reviews

    print_list("decisions", reviews.decided(_world(store), None, tenant=tenant, limit=limit), as_text, as_json=json)


def _write(write: "Write") -> str:
    from cragline.policies.effects import described

    call = described(write.tool, write.arguments) + (f", settled by {write.settled_by}" if write.settled_by else "")
    return f"{write.key}  {utc(write.first_sent_at)}  {write.outcome:<9}  {write.tenant}/{write.user_id}  {call}"


def _print_stops(ledger: "Ledger") -> bool:
    stops = ledger.stops()
    for tenant, by in stops.items():
        err.print(plain(f"Writes are stopped in {f'tenant {tenant}' if tenant else 'every tenant'}, by {by}."))
    return bool(stops)


def _world(store: str) -> "World":
    """An operator reads everything, so no documents or tools are needed to check rights."""
    from cragline.runtime.call import World
    from cragline.storage.runs import Runs

    return World(runs=Runs(options.database(store)), models=cast(Any, None), knowledge=None)


def _ledger(store: str) -> "Ledger":
    from cragline.storage.ledger import Ledger

    return Ledger(options.database(store))
