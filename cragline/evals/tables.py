"""A report's figures as rows of text, which the terminal and the page both show."""

import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from cragline.evals.report import Change, Report, by_scenario
from cragline.evals.trial import Trial
from cragline.runtime.credentials import mask

#: The command that plays a trial again.
Command = Callable[[Trial], str]

SIDE_BY_SIDE = ("Setting", "Mean", "Difference (95% interval)", "n", "")
_LEADING = ("passed", "correctness", "answer_in_context")
#: A measure's title, the factor that it is shown at, and its decimals.
_UNITS = {
    "model_calls": ("model calls", 1, 2),
    "tokens": ("tokens", 1, 0),
    "cost_usd": ("US dollars for 1,000 trials", 1000, 3),
    "seconds": ("seconds", 1, 2),
}


class ReportTable(NamedTuple):
    title: str
    headings: tuple[str, ...]
    rows: list[tuple[str, ...]]


def headline(summary: dict[str, Any]) -> str:
    return (
        f"{summary['passed']} of {counted(summary['trials'], 'trial')} passed, in "
        f"{counted(summary['scenarios'], 'scenario')}, with {counted(summary['duplicates'], 'duplicate effect')} and "
        f"{counted(summary['overruns'], 'overrun')}."
    )


def tables(summary: dict[str, Any]) -> list[ReportTable]:
    """Those that have rows."""
    last = max(summary["pass^k"], default=0)
    ks = [k for k in summary["pass^k"] if k == last or k.bit_count() == 1]
    made = [
        ReportTable(
            "Reliability",
            ("k", "pass^k: all pass", "pass@k: one passes"),
            [(str(k), _estimate(summary["pass^k"][k]), _estimate(summary["pass@k"][k])) for k in ks],
        ),
        ReportTable(
            "Success by length",
            ("Steps", "Trials", "Passed", "Unaided", f"p^n, p = {summary['step_success']:.3f}"),
            list(map(_length, summary["lengths"])),
        ),
        ReportTable(
            "Scores",
            ("Score", "Mean", "Scenarios"),
            [(name, _estimate(one), str(one["scenarios"])) for name, one in summary["scores"].items()],
        ),
        ReportTable("First causes", ("Cause", "Failed trials"), _counts(summary["causes"])),
        ReportTable("Won back", ("By", "Passed trials that needed it"), _counts(summary["won_back"])),
        ReportTable(
            "For each success", ("Tokens", "Cost", "Median time", "95th percentile"), _spend(summary["per_success"])
        ),
    ]
    return [table for table in made if table.rows]


def against_baseline(change: Change) -> Iterator[str]:
    yield (
        f"Against the baseline, over {counted(change.shared, 'scenario')}: {change.change:+.3f} in pass^1 "
        f"(p = {change.p_value:.2g}); {len(change.worse)} worse, {len(change.better)} better."
    )
    yield from (f"Regression: {sentence}" for sentence in change.regressions)
    if change.worse and not change.regressions:
        worse = ", ".join(change.worse[:10])
        yield f"Worse, by no more than chance explains: {worse}. More --trials on both sides would tell."
    if change.too_few_trials:
        yield "With so few passes in the baseline, no drop can count as a regression; give both sides --trials 8."


def comparison_headline(result: dict[str, Any]) -> str:
    return (
        f"Each of {len(result['settings'])} settings played {counted(result['trials'], 'trial')} of "
        f"{counted(result['scenarios'], 'scenario')}. Differences are from {result['base']}, over the n scenarios in "
        "which both have the measure."
    )


def side_by_side(result: dict[str, Any]) -> Iterator[ReportTable]:
    """One for each measure, with what is spent last. What no setting spent is left out."""
    settings = {name: one["measures"] for name, one in result["settings"].items()}
    measures = {measure for one in settings.values() for measure in one}
    leading = [measure for measure in _LEADING if measure in measures]
    for measure in (*leading, *sorted(measures - {*_LEADING, *_UNITS}), *_UNITS):
        found = {name: one[measure] for name, one in settings.items() if measure in one}
        title, *unit = _UNITS.get(measure, (measure, 1, 3))
        if measure not in _UNITS or any(one["mean"] for one in found.values()):
            yield ReportTable(title, SIDE_BY_SIDE, [(name, *_measured(one, *unit)) for name, one in found.items()])


def reproducing(suite: Path, **flags: Any) -> Command:
    words = ["cragline", "eval", str(suite)]
    for name, given in flags.items():
        for value in given if isinstance(given, list) else [] if given is None or given is False else [given]:
            words += [f"--{name.replace('_', '-')}", *[masked(str(value))] * (value is not True)]
    return lambda trial: shlex.join([*words, "--only", trial.scenario, "--seed", str(trial.seed)])


def masked(flag: str) -> str:
    """Without credentials, since it goes into reports."""
    return mask(re.sub(r"(://[^/:@]*):[^/]*@", r"\1@", flag))


def explained(trial: Trial, command: Command) -> list[str]:
    faults = [f"Faults: {'; '.join(trial.faults)}"] * bool(trial.faults)
    return [*trial.failures, f"Answer: {' '.join(trial.answer.split()):.300}", *faults, f"Again: {command(trial)}"]


def first_failures(report: Report) -> Iterator[tuple[str, Trial]]:
    """One trial of each scenario that failed, under a heading."""
    for name, trials in by_scenario(report).items():
        if failed := [trial for trial in trials if not trial.passed]:
            yield f"{name}: {len(failed)} of {len(trials)} failed; seed {failed[0].seed}: {failed[0].cause}", failed[0]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _estimate(one: dict[str, float]) -> str:
    is_share = 0 <= one["value"] <= 1
    return f"{one['value']:.3f}" + f" ({one['low']:.2f} to {one['high']:.2f})" * is_share


def _measured(one: dict[str, Any], factor: int, decimals: int) -> tuple[str, ...]:
    shown = f"{one['mean'] * factor:,.{decimals}f}"
    if not (difference := one["difference"]):
        return shown, "", str(len(one["values"])), ""
    mean, low, high = (f"{difference[key] * factor:+z,.{decimals}f}" for key in ("mean", "low", "high"))
    return shown, f"{mean} ({low} to {high})", str(difference["pairs"]), difference["verdict"]


def _length(one: dict[str, Any]) -> tuple[str, ...]:
    return str(one["steps"]), str(one["trials"]), *(f"{one[key]:.2f}" for key in ("passed", "unaided", "predicted"))


def _counts(counts: dict[str, int]) -> list[tuple[str, ...]]:
    return [(name, str(count)) for name, count in counts.items()]


def _spend(each: dict[str, Any] | None) -> list[tuple[str, ...]]:
    if each is None:
        return []
    cost = "no price" if each["cost_usd"] is None else f"${each['cost_usd']:.5f}"
    return [(f"{each['tokens']:,.0f}", cost, f"{each['median_seconds']:.2f} s", f"{each['p95_seconds']:.2f} s")]
