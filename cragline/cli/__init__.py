"""The command line: one file a command, which parses, calls and prints.

A command imports the library inside its function, so that `--help` does not wait for it.
"""

import atexit
import gc
import importlib
import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from cragline.cli.options import DEFAULT_STORE

#: Each is a module of this package with a `command`: a function, or a Typer for a group of them.
COMMANDS = [
    "ingest",
    "search",
    "docs",
    "rights",
    "forget",
    "reindex",
    "ask",
    "chat",
    "verify",
    "calibrate",
    "trace",
    "replay",
    "eval",
    "scenarios",
    "effects",
    "report",
    "faq",
    "serve",
    "keys",
    "mcp",
    "settings",
    "prepare",
    "backup",
    "restore",
    "move",
    "doctor",
]


def application(*, plain_help: bool = False) -> typer.Typer:
    app = typer.Typer(
        help="Cited answers from your documents, or an honest refusal.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None if plain_help else "rich",
        callback=_configure,
    )
    for name in COMMANDS:
        command = importlib.import_module(f"cragline.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, short_help=_first_sentence(command.info.help))
        else:
            app.command(name, short_help=_first_sentence(command.__doc__))(command)
    return app


def _first_sentence(text: str | None) -> str:
    """Left to itself, the list of commands cuts a long one short."""
    return (text or "").partition(". ")[0].removesuffix(".") + "."


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"cragline {version('cragline')}")
        raise typer.Exit


_VERSION = typer.Option("--version", help="Show the version and exit.", callback=_print_version, is_eager=True)


def _configure(context: typer.Context, version: Annotated[bool, _VERSION] = False) -> None:
    """Gives every command the configured store, and stops it at a misspelt setting."""
    from cragline.cli.output import err, escape_unprintable
    from cragline.models.encoders.progress import show_progress

    escape_unprintable()
    show_progress(err)
    if Path("cragline.toml").exists() or any(name.startswith("CRAGLINE_") for name in os.environ):
        from cragline.config import Config

        context.default_map = _defaults(context.command, Config.load())


def _defaults(command: Any, config: Any) -> dict[str, Any]:
    """As functions, so that `--help` does not print a password."""
    defaults = {name: _defaults(inner, config) for name, inner in getattr(command, "commands", {}).items()}
    stock = {"store": DEFAULT_STORE, **({"qdrant": None} if command.name in ("ingest", "reindex") else {})}
    named = [one.name for one in command.params if one.name in stock and one.default == stock[one.name]]
    return defaults | {name: partial(getattr, config, name) for name in named if getattr(config, name)}


def main() -> None:
    # Starting up makes many objects and frees few, and the end of the process frees them all.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)

    from cragline.core.errors import CraglineError, UsageError

    try:
        # Boxes group the flags of a command. The list of commands needs none, and comes in half the time without.
        application(plain_help=sys.argv[1:] in ([], ["--help"]))(prog_name="cragline")
    except CraglineError as error:
        print(f"cragline: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
