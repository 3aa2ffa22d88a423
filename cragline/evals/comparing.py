"""Several agents over one suite: each one's measures, and how they differ from the first's."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any, Unpack

from cragline.core.errors import UsageError
from cragline.evals import metrics
from cragline.evals.report import FORMAT, Report, by_scenario
from cragline.evals.running import Suite, SuiteOptions, reports
from cragline.evals.sandbox import Subject

#: The measures that are not shares.
SPENDING = ("model_calls", "tokens", "cost_usd", "seconds")

#: One measure, by scenario.
Values = dict[str, float]


def compare(agents: Mapping[str, Subject], suite: Suite, **options: Unpack[SuiteOptions]) -> dict[str, Any]:
    """Play the agents in turn on each scenario, under one cap. The first is the base. The result is JSON data."""
    if not isinstance(agents, Mapping) or len(agents) < 2 or not all(isinstance(one, str) and one for one in agents):
        raise UsageError('Give two agents or more, each by a name, as in {"plain": agent, "hyde": other}.')
    return side_by_side(reports(agents, suite, **options))


def side_by_side(played: Mapping[str, Report]) -> dict[str, Any]:
    base, first = next(iter(played.items()))
    measures = {name: _measures(report) for name, report in played.items()}
    return {
        "format": FORMAT,
        "base": base,
        "scenarios": len(by_scenario(first)),
        "trials": len(first.trials),
        "planned": first.planned,
        "tokens": first.tokens,
        "cost_usd": first.cost_usd,
        "notes": sorted({note for report in played.values() for note in report.notes}),
        "settings": {
            name: {
                "measures": {
                    measure: {
                        "mean": fmean(values.values()),
                        "difference": None if name == base else _difference(measure, measures[base], values),
                        "values": values,
                    }
                    for measure, values in measures[name].items()
                },
                "trials": [trial.model_dump(mode="json") for trial in report.trials],
            }
            for name, report in played.items()
        },
    }


def _measures(report: Report) -> dict[str, Values]:
    """A scenario's value is the mean of its trials and turns."""
    marks: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for trial in report.trials:
        spent = {name: (value,) for name in SPENDING if (value := getattr(trial, name)) is not None}
        for name, given in {"passed": (float(trial.passed),), **trial.scores, **spent}.items():
            marks[name][trial.scenario] += given
    # It is of the turns that were refused, so two agents that both have it in a scenario never differ in it.
    marks.pop("refusal_precision", None)
    if any(trial.cost_usd is None for trial in report.trials):
        marks.pop("cost_usd", None)
    return {name: {scenario: fmean(given) for scenario, given in marks[name].items()} for name in marks}


def _difference(measure: str, base: Mapping[str, Values], after: Values) -> dict[str, Any] | None:
    """Over the scenarios in which both have the measure."""
    before = {scenario: value for scenario, value in base.get(measure, {}).items() if scenario in after}
    if not (changes := [after[scenario] - value for scenario, value in before.items()]):
        return None
    is_share = measure not in SPENDING and all(0 <= value <= 1 for value in (*before.values(), *after.values()))
    # What has no bound might, in a scenario that the suite lacks, be doubled or be saved.
    reach = 1.0 if is_share else max(abs(fmean(before.values())), *map(abs, changes))
    low, high = metrics.paired_interval(changes, reach)
    return {
        "mean": fmean(changes),
        "low": max(low, -1.0) if is_share else low,
        "high": min(high, 1.0) if is_share else high,
        "pairs": len(changes),
        "verdict": "higher" if low > 0 else "lower" if high < 0 else "no clear difference",
    }
