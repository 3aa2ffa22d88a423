"""cragline replay"""

from pathlib import Path

from typer import Exit


def command(files: list[Path]) -> None:
    """Run traces again, offline. Exits 0 when every run ends the same, and 1 when one diverges."""
    from cragline.cli.output import out, plain
    from cragline.graph.replay import replay

    diverged = False
    for file in files:
        result = replay(file)
        diverged |= not result.same
        out.print(plain(f"{file}: {result.difference or 'same'}"))
    raise Exit(int(diverged))
