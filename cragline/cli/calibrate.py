"""cragline calibrate"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cragline.cli import options

if TYPE_CHECKING:
    from cragline.evals.calibration import CalibrationReport

_QUESTIONS = 'JSON Lines of {"text", "answers": [...]}, with no answers where the right thing is to refuse.'


def command(
    questions: Annotated[Path | None, Argument(help=_QUESTIONS, show_default=False)] = None,
    precision: Annotated[float, Option(help="The share of answers that must be right.")] = 0.95,
    dry_run: Annotated[bool, Option("--dry-run", help="Report, and store nothing.")] = False,
    reset: Annotated[bool, Option("--reset", help="Go back to the shipped thresholds.")] = False,
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.Tenant = "default",
    roles: options.Roles = "",
    user: options.User = "anonymous",
    as_json: options.Json = False,
) -> None:
    """Fit when to answer, and when to refuse, to your own labelled questions. The store keeps the result."""
    from rich.progress import track

    from cragline.cli.output import err, out
    from cragline.core.errors import UsageError
    from cragline.evals.calibration import Labelled, calibrate, outcomes
    from cragline.evals.calibration.fitting import check_size
    from cragline.evals.files import read_rows
    from cragline.graph.parts import local_models
    from cragline.knowledge import Knowledge
    from cragline.storage.calibration import save_calibration

    if (questions is None) != reset or (reset and dry_run):
        raise UsageError("Give either a file of labelled questions, or --reset alone.")
    if not 0 < precision < 1:
        raise UsageError(f"--precision cannot be {precision:g}; give a share between 0 and 1, such as 0.95.")
    if questions is None:
        save_calibration(Knowledge(store, create=False).database, None)
        out.print("The shipped thresholds are in use again.")
        return
    labelled = [Labelled.of(row, place) for place, row in read_rows(questions)]
    check_size(labelled)
    knowledge, asker = Knowledge(store, create=False), options.principal(user, tenant, roles)
    asked = track(labelled, "Asking", console=err, transient=True, disable=not err.is_terminal)
    report = calibrate(list(outcomes(knowledge, asked, asker)), precision, local_models(knowledge.models))
    if is_stored := report.is_met and not dry_run:
        save_calibration(knowledge.database, report.calibration)
    _print(report, is_stored, as_json)


def _print(report: "CalibrationReport", is_stored: bool, as_json: bool) -> None:
    from cragline.cli.output import out, print_json
    from cragline.evals.calibration.drawing import as_data, described, verdict

    if as_json:
        print_json({**as_data(report), "stored": is_stored})
        return
    kept = "Stored: agents on this store will use it." if is_stored else "Nothing was stored."
    out.print("\n".join([*described(report), "", verdict(report), kept]))
