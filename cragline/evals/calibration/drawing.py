"""A calibration's report, as text and as data."""

from collections.abc import Iterator, Sequence

from cragline.evals.calibration.fitting import CalibrationReport, CurvePoint, Share

WIDTH, HEIGHT = 50, 11


def described(report: CalibrationReport) -> Iterator[str]:
    point = report.held_out
    yield f"Fitted on {report.fitted.coverage.whole} questions. On the other {point.coverage.whole}:"
    yield ""
    yield from curve(report.curve, point, report.target)
    yield ""
    yield f"Answering from a confidence of {point.threshold:.2f}, with 95% intervals:"
    yield _figure("precision", point.precision, "answers were right")
    yield _figure("coverage", point.coverage, "questions were answered")
    yield _figure("recall", point.recall, "answerable questions were answered rightly")


def verdict(report: CalibrationReport) -> str:
    target, (low, _) = f"A precision of {report.target:g}", report.held_out.precision.bounds()
    if not report.is_met:
        best = min(report.fitted.precision, report.held_out.precision, key=lambda share: share.value)
        return (
            f"{target} cannot be met on these questions: the threshold that comes closest had {best.part} of "
            f"{best.whole} right, which is too few to rely on. Ask for less, or label more questions."
        )
    if low >= report.target:
        return f"{target} is met."
    return f"{target} was reached on the fitted half. The other half is too small to confirm it or rule it out."


def curve(points: Sequence[CurvePoint], chosen: CurvePoint, target: float) -> Iterator[str]:
    """Precision against coverage. `o` is the chosen threshold, and the dotted line is the target."""
    bottom = min(0.5, int(min([target, *(point.precision.value for point in points)]) * 10) / 10)

    def row(precision: float) -> int:
        return round((1 - precision) / (1 - bottom) * (HEIGHT - 1))

    grid = [["." if line == row(target) else " "] * (WIDTH + 1) for line in range(HEIGHT)]
    for point, mark in [*((point, "*") for point in points), (chosen, "o")]:
        if point.precision.whole:
            grid[row(point.precision.value)][round(point.coverage.value * WIDTH)] = mark
    yield "precision"
    for line, marks in enumerate(grid):
        yield f"{1 - line * (1 - bottom) / (HEIGHT - 1):5.2f} |{''.join(marks)}".rstrip()
    yield f"      +{'-' * (WIDTH + 1)}"
    yield f"       {''.join(f'{fifth / 5:<{WIDTH // 5}.1f}' for fifth in range(5))}1.0 coverage"


def as_data(report: CalibrationReport) -> dict[str, object]:
    return {
        "target": report.target,
        "met": report.is_met,
        "verdict": verdict(report),
        "calibration": report.calibration.model_dump(),
        "fitted": _data(report.fitted),
        "held_out": _data(report.held_out),
        "curve": [[point.threshold, point.precision.value, point.coverage.value] for point in report.curve],
    }


def _data(point: CurvePoint) -> dict[str, object]:
    shares = {"precision": point.precision, "coverage": point.coverage, "recall": point.recall}
    return {name: {"value": one.value, "interval": one.bounds(), "n": one.whole} for name, one in shares.items()}


def _figure(name: str, share: Share, what: str) -> str:
    low, high = share.bounds()
    return f"  {name:<10}{share.value:.2f} ({low:.2f} to {high:.2f})  {share.part} of {share.whole} {what}"
