"""A suite's trials, and the figures that they come to."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, median_low
from typing import Any, NamedTuple

from pydantic import ValidationError

from cragline.core.errors import UsageError
from cragline.core.files import read_text
from cragline.core.record import Record
from cragline.evals import metrics
from cragline.evals.trial import Trial

FORMAT = 1
#: How often, at most, an agent that has not changed is said to have regressed.
FALSE_ALARMS = 0.05


class Estimate(NamedTuple):
    """A mean, with a 95% interval that takes the trials of one scenario for a single observation."""

    value: float
    low: float
    high: float
    scenarios: int

    @classmethod
    def of(cls, values: Sequence[float], scenarios: int) -> "Estimate":
        return cls(fmean(values), *metrics.interval(min(max(fmean(values), 0), 1), scenarios), scenarios)


class Length(NamedTuple):
    """The trials of the scenarios that take this many steps."""

    steps: int
    trials: int
    passed: float
    #: The share that passed with no stumble, and what the success of one step predicts for it.
    unaided: float
    predicted: float


class Change(NamedTuple):
    """How a report's pass rates differ from a baseline's."""

    #: The number of scenarios that both reports have, and the mean change in how often each passes.
    shared: int
    change: float
    p_value: float
    worse: list[str]
    better: list[str]
    #: Each in a sentence. With none, whatever got worse may be chance.
    regressions: list[str]
    #: Whether even the failure of every trial would have passed for chance.
    too_few_trials: bool


class Report(Record):
    """The result of an evaluation: every trial, and the figures that they come to."""

    format: int = FORMAT
    trials: tuple[Trial, ...]
    #: More than there are `trials` when the suite met its cap or an error.
    planned: int
    #: What the suite's chat calls used, its judge's included.
    tokens: int = 0
    cost_usd: float = 0.0
    notes: tuple[str, ...] = ()

    @classmethod
    def load(cls, path: str | Path) -> "Report":
        """Read a report from `report.json`, or from the folder that holds it."""
        file = Path(path) / "report.json" if Path(path).is_dir() else Path(path)
        text = read_text(file)
        try:
            data = json.loads(text)
            if (found := data["format"]) <= FORMAT:
                return cls.model_validate({key: data[key] for key in cls.model_fields})
        except (ValueError, LookupError, TypeError, RecursionError, ValidationError) as error:
            raise UsageError(f"{file} is not a report; write one with `cragline eval SUITE --out FOLDER`.") from error
        raise UsageError(f"{file} has format {found} and this cragline reads {FORMAT}; upgrade it.")

    @property
    def failures(self) -> list[Trial]:
        """The trials that did not pass."""
        return [trial for trial in self.trials if not trial.passed]

    def pass_at(self, k: int) -> Estimate:
        """How often at least one of `k` trials passes."""
        return self._estimate(metrics.pass_at, k)

    def pass_all(self, k: int) -> Estimate:
        """pass^k: how often all of `k` trials pass."""
        return self._estimate(metrics.pass_all, k)

    def scores(self) -> dict[str, Estimate]:
        """Return the mean of each score over all the turns that it applies to, so that a rare refusal weighs little."""
        marks: dict[str, list[float]] = defaultdict(list)
        scenarios: dict[str, set[str]] = defaultdict(set)
        for trial in self.trials:
            for name, given in trial.scores.items():
                marks[name] += given
                scenarios[name].add(trial.scenario)
        return {name: Estimate.of(marks[name], len(scenarios[name])) for name in marks}

    def summary(self) -> dict[str, Any]:
        """Every figure, as JSON data."""
        passed, ks = [trial for trial in self.trials if trial.passed], range(1, self._rounds() + 1)
        return {
            "scenarios": len(by_scenario(self)),
            "trials": len(self.trials),
            "passed": len(passed),
            "pass@k": {k: self.pass_at(k)._asdict() for k in ks},
            "pass^k": {k: self.pass_all(k)._asdict() for k in ks},
            "scores": {name: estimate._asdict() for name, estimate in self.scores().items()},
            "causes": dict(Counter(trial.cause for trial in self.failures).most_common()),
            "duplicates": sum(trial.duplicates for trial in self.trials),
            "overruns": sum(trial.overruns for trial in self.trials),
            "step_success": self._step_success(),
            "lengths": [length._asdict() for length in self._lengths()],
            "won_back": dict(Counter(help for trial in passed for help in trial.helped_by).most_common()),
            "per_success": self._per_success(passed),
        }

    def against(self, baseline: "Report") -> Change:
        """Compare the pass rates with a baseline's, scenario by scenario.

        Half the risk of a false alarm goes to the whole suite, and half to single scenarios.
        """
        before, after = baseline._tallies(), self._tallies()
        pairs = {name: (before[name], after[name]) for name in after if name in before}
        if not pairs:
            raise UsageError("The baseline has none of these scenarios; name a report of the same suite.")
        changes = {name: new[0] / new[1] - old[0] / old[1] for name, (old, new) in pairs.items()}
        change, p_value = fmean(changes.values()), metrics.chance_of_drop(list(pairs.values()))
        found = [f"Scenarios pass less often (p = {p_value:.2g})."] * (p_value <= FALSE_ALARMS / 2)
        for name, (old, new) in pairs.items():
            if metrics.chance_of_drop([(old, new)]) <= FALSE_ALARMS / 2 / len(pairs):
                found.append(f"{name} fell from {old[0]} of {old[1]} to {new[0]} of {new[1]}.")
        newly = broken_promises(self) - broken_promises(baseline)
        found += [f"{name} now repeats a write or overruns its budget." for name in sorted(newly)]
        worse, better = ([name for name in changes if changes[name] * sign > 0] for sign in (-1, 1))
        at_worst = metrics.chance_of_drop([(old, (0, new[1])) for old, new in pairs.values()])
        return Change(len(pairs), change, p_value, worse, better, found, at_worst > FALSE_ALARMS / 2)

    def _tallies(self) -> dict[str, metrics.Tally]:
        return {name: (sum(one.passed for one in trials), len(trials)) for name, trials in by_scenario(self).items()}

    def _rounds(self) -> int:
        return max((trials for _, trials in self._tallies().values()), default=0)

    def _estimate(self, estimator: Callable[[int, int, int], float], k: int) -> Estimate:
        if not 1 <= k <= self._rounds():
            raise UsageError(f"k cannot be {k} with {self._rounds()} trials of a scenario; run at least k trials.")
        values = [estimator(k, *tally) for tally in self._tallies().values() if tally[1] >= k]
        return Estimate.of(values, len(values))

    def _step_success(self) -> float:
        """A failure with no stumble in it had a step go wrong unseen."""
        wrong = sum(min(max(trial.stumbles, not trial.passed), trial.steps) for trial in self.trials)
        return 1 - wrong / max(sum(trial.steps for trial in self.trials), 1)

    def _lengths(self) -> list[Length]:
        """A scenario's length is that of its passing trials, since a failure often cuts a trial short."""
        grouped: dict[int, list[Trial]] = defaultdict(list)
        for trials in by_scenario(self).values():
            grouped[median_low([one.steps for one in trials if one.passed] or [one.steps for one in trials])] += trials
        return [
            Length(
                steps,
                len(trials),
                passed=fmean(trial.passed for trial in trials),
                unaided=fmean(trial.passed and not trial.stumbles for trial in trials),
                predicted=self._step_success() ** steps,
            )
            for steps, trials in sorted(grouped.items())
        ]

    def _per_success(self, passed: Sequence[Trial]) -> dict[str, float | None] | None:
        """What the failures spent is charged to the successes."""
        if not passed:
            return None
        costs, seconds = [trial.cost_usd for trial in self.trials], [trial.seconds for trial in passed]
        return {
            "tokens": sum(trial.tokens for trial in self.trials) / len(passed),
            "cost_usd": None if None in costs else sum(filter(None, costs)) / len(passed),
            "median_seconds": metrics.percentile(seconds, 0.5),
            "p95_seconds": metrics.percentile(seconds, 0.95),
        }


def by_scenario(report: Report) -> dict[str, list[Trial]]:
    grouped: dict[str, list[Trial]] = defaultdict(list)
    for trial in report.trials:
        grouped[trial.scenario].append(trial)
    return dict(grouped)


def broken_promises(report: Report) -> set[str]:
    """The scenarios in which a write was repeated or a budget overrun."""
    return {trial.scenario for trial in report.trials if trial.duplicates or trial.overruns}
