"""`cragline eval` on labelled claims: how far a judge agrees with the labels."""

from pathlib import Path

from typer import Exit

from cragline.cli.output import err, out, print_json
from cragline.evals import datasets, judging
from cragline.evals.sandbox import SuiteCap
from cragline.models.chat import ChatModel
from cragline.models.local import Models


def file_of(suite: Path) -> Path | None:
    claims = suite / datasets.CLAIMS if suite.is_dir() and not datasets.is_data_set(suite) else suite
    return claims if claims.suffix == ".jsonl" and claims.is_file() else None


def measure(claims: Path, judge: ChatModel | None, cap: SuiteCap, part: slice, concurrency: int, as_json: bool) -> None:
    supports = judging.by_judge(judge, cap) if judge else judging.by_checker(Models().draft_checker)
    figures = judging.agreement(claims, supports, part=part, concurrency=concurrency)
    lines = [f"{name:<20}{'-' if value is None else round(value, 3)}" for name, value in figures.items()]
    print_json(figures) if as_json else out.print("\n".join(lines))
    if cap.reached:
        err.print(f"The judge stopped at the cap of {cap.reached}.")
        raise Exit(1)
