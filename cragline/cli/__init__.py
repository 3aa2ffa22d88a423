"""The command line: one file a command, which parses, calls and prints.

A command imports the library inside its function, so that `--help` does not wait for it.
"""

import importlib
import sys

import typer

#: Each is a module of this package with a `command`: a function, or a Typer for a group of them.
COMMANDS = [
    "ingest",
    "search",
    "docs",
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
    "doctor",
]


def application() -> typer.Typer:
    app = typer.Typer(
        help="Cited answers from your documents, or an honest refusal.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        callback=lambda: None,
    )
    for name in COMMANDS:
        command = importlib.import_module(f"cragline.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    from cragline.core.errors import CraglineError, UsageError

    try:
        application()(prog_name="cragline")
    except CraglineError as error:
        print(f"cragline: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
