"""A report's figures as rows of text, which the terminal and the page both show."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from cragline.evals.report import Comparison, Report
from cragline.evals.trial import Trial

#: The command that plays a trial again.
Command = Callable[[Trial], str]


class Table(NamedTuple):
    title: str
    headings: tuple[str, ...]
    rows: list[tuple[str, ...]]


def headline(summary: dict[str, Any]) -> str:
    return (
        f"{summary['passed']} of {counted(summary['trials'], 'trial')} passed, in "
        f"{counted(summary['scenarios'], 'scenario')}, with {counted(summary['duplicates'], 'duplicate effect')} and "
        f"{counted(summary['overruns'], 'overrun')}."
    )


def tables(summary: dict[str, Any]) -> list[Table]:
    """Those that have rows."""
    last, lengths = max(summary["pass^k"], default=0), summary["lengths"]
    ks = [k for k in summary["pass^k"] if k == last or k.bit_count() == 1]
    made = [
        Table(
            "Reliability",
            ("k", "pass^k: all pass", "pass@k: one passes"),
            [(str(k), _estimate(summary["pass^k"][k]), _estimate(summary["pass@k"][k])) for k in ks],
        ),
        Table(
            "Success by length",
            ("Steps", "Trials", "Passed", "Unaided", f"p^n, p = {summary['step_success']:.3f}"),
            [
                (
                    str(one["steps"]),
                    str(one["trials"]),
                    *(f"{one[key]:.2f}" for key in ("passed", "unaided", "predicted")),
                )
                for one in lengths
            ],
        ),
        Table(
            "Scores",
            ("Score", "Mean", "Scenarios"),
            [(name, _estimate(one), str(one["scenarios"])) for name, one in summary["scores"].items()],
        ),
        Table("First causes", ("Cause", "Failed trials"), _counts(summary["causes"])),
        Table("Won back", ("By", "Passed trials that needed it"), _counts(summary["won_back"])),
        Table("For each success", ("Tokens", "Cost", "Median time", "95th percentile"), _spend(summary["per_success"])),
    ]
    return [table for table in made if table.rows]


def compared(comparison: Comparison) -> Iterator[str]:
    yield (
        f"Against the baseline, over {counted(comparison.shared, 'scenario')}: {comparison.change:+.3f} in pass^1 "
        f"(p = {comparison.p_value:.2g}); {len(comparison.worse)} worse, {len(comparison.better)} better."
    )
    yield from (f"Regression: {sentence}" for sentence in comparison.regressions)
    if comparison.worse and not comparison.regressions:
        worse = ", ".join(comparison.worse[:10])
        yield f"Worse, by no more than chance explains: {worse}. More --trials on both sides would tell."
    if comparison.too_few_trials:
        yield "With so few passes in the baseline, no drop can count as a regression; give both sides --trials 8."


def explained(trial: Trial, command: Command) -> list[str]:
    faults = [f"Faults: {'; '.join(trial.faults)}"] * bool(trial.faults)
    return [*trial.failures, f"Answer: {' '.join(trial.answer.split()):.300}", *faults, f"Again: {command(trial)}"]


def first_failures(report: Report) -> Iterator[tuple[str, Trial]]:
    """One trial of each scenario that failed, under a heading."""
    for name, trials in report.by_scenario().items():
        if failed := [trial for trial in trials if not trial.passed]:
            yield f"{name}: {len(failed)} of {len(trials)} failed; seed {failed[0].seed}: {failed[0].cause}", failed[0]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _estimate(one: dict[str, float]) -> str:
    is_share = 0 <= one["value"] <= 1
    return f"{one['value']:.3f}" + f" ({one['low']:.2f} to {one['high']:.2f})" * is_share


def _counts(counts: dict[str, int]) -> list[tuple[str, ...]]:
    return [(name, str(count)) for name, count in counts.items()]


def _spend(each: dict[str, Any] | None) -> list[tuple[str, ...]]:
    if each is None:
        return []
    cost = "no price" if each["cost_usd"] is None else f"${each['cost_usd']:.5f}"
    return [(f"{each['tokens']:,.0f}", cost, f"{each['median_seconds']:.2f} s", f"{each['p95_seconds']:.2f} s")]
