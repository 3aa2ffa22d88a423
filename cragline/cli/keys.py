"""cragline keys"""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from cragline.cli import options
from cragline.cli.output import err, print_list

if TYPE_CHECKING:
    from cragline.storage.keys import Key, Keys

command = Typer(help="Make, list and revoke the server's API keys.", no_args_is_help=True)


@command.command()
def create(
    user: Annotated[str, Argument(help="Whom the key stands for. A user's keys share their conversations.")],
    tenant: options.Tenant = "default",
    roles: options.Roles = "",
    scopes: Annotated[str, Option(help="Among ask, documents, traces and metrics, separated by commas.")] = "ask",
    days: Annotated[int | None, Option(help="Expire after this many days.", min=1, max=36_500)] = None,
    store: options.Store = options.DEFAULT_STORE,
) -> None:
    """Print a new key. From the first one on, the server lets nobody in without a key."""
    principal = options.principal(user, tenant, roles)
    print(_keys(store, create=True).create(principal, options.split(scopes), days=days))
    err.print("Keep this key: the store has only its hash.")


@command.command("list")
def list_keys(
    tenant: options.AnyTenant = None,
    store: options.Store = options.DEFAULT_STORE,
    json: options.Json = False,
) -> None:
    """The keys' ids, and what each stands for."""
    print_list("keys", _keys(store).all(tenant), _line, as_json=json)


@command.command()
def revoke(
    key: Annotated[str, Argument(help="Its id, or the key itself.")], store: options.Store = options.DEFAULT_STORE
) -> None:
    """Stop a key from working, on every worker within two seconds."""
    _keys(store).revoke(key)
    err.print("The key is revoked.")


def _line(key: "Key") -> str:
    line = f"{key.id}  {key.tenant}/{key.user_id}  roles {','.join(key.roles) or '-'}  scopes {','.join(key.scopes)}"
    if key.ends_at is None:
        return line
    return f"{line}  {'until' if key.works else 'ended'} {datetime.fromtimestamp(key.ends_at, UTC):%Y-%m-%d}"


def _keys(store: str, *, create: bool = False) -> "Keys":
    from cragline.storage.keys import Keys

    return Keys(options.database(store, create=create))
