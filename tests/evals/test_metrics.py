import itertools
import json
import math
import random
from pathlib import Path
from statistics import fmean

import ir_measures
import pytest
from scipy import stats

from cragline import UsageError
from cragline.evals import Report, Trial, metrics


def report(**outcomes):
    """By scenario, a string with a + for each trial that passed and a - for each that failed."""
    trials = [
        Trial(scenario=name, seed=seed, failures=["No."] * (mark == "-"))
        for name, marks in outcomes.items()
        for seed, mark in enumerate(marks)
    ]
    return Report(trials=trials, planned=len(trials))


@pytest.mark.parametrize("k", [1, 3, 10])
def test_retrieval_scores_are_those_of_ir_measures(k):
    dice, documents = random.Random(k), [f"d{n}" for n in range(25)]
    qrels = {str(q): {d: dice.randint(1, 3) for d in dice.sample(documents, dice.randint(1, 12))} for q in range(100)}
    ranked = {q: dice.sample(documents, dice.randint(1, 20)) for q in qrels}
    run = {q: {d: float(-rank) for rank, d in enumerate(listed)} for q, listed in ranked.items()}
    ours = {
        ir_measures.R @ k: metrics.recall,
        ir_measures.Success @ k: metrics.hit_rate,
        ir_measures.RR @ k: metrics.mrr,
        ir_measures.nDCG @ k: metrics.ndcg,
    }

    theirs = list(ir_measures.iter_calc(list(ours), qrels, run))

    assert len(theirs) == 400
    for one in theirs:
        assert ours[one.measure](ranked[one.query_id], qrels[one.query_id], k) == pytest.approx(one.value)


@pytest.mark.parametrize("k", [1, 3, 8])
def test_the_estimators_are_unbiased(k):
    def expected(estimator, p=0.7, n=8):
        return sum(math.comb(n, c) * p**c * (1 - p) ** (n - c) * estimator(k, c, n) for c in range(n + 1))

    assert expected(metrics.pass_all) == pytest.approx(0.7**k)
    assert expected(metrics.pass_at) == pytest.approx(1 - 0.3**k)


@pytest.mark.parametrize(("passed", "n"), [(0, 5), (3, 10), (40, 40)])
def test_the_interval_is_wilsons(passed, n):
    assert metrics.interval(passed / n, n) == pytest.approx(stats.binomtest(passed, n).proportion_ci(method="wilson"))


def test_one_scenario_is_compared_by_fishers_test():
    for before, after in itertools.product(range(9), range(6)):
        fisher = stats.fisher_exact([[after, 5 - after], [before, 8 - before]], alternative="less").pvalue
        assert metrics.chance_of_drop([((before, 8), (after, 5))]) == pytest.approx(fisher)


def test_single_trials_are_compared_by_mcnemars_test():
    pairs = [((1, 1), (0, 1))] * 9 + [((0, 1), (1, 1))] * 2 + [((1, 1), (1, 1))] * 30

    assert metrics.chance_of_drop(pairs) == pytest.approx(stats.binomtest(2, 11, alternative="less").pvalue)


def test_agreement_is_told_apart_from_chance():
    assert metrics.agreement(20, 5, 10, 15) == pytest.approx(
        {"agreement": 0.7, "supported_kept": 0.8, "unsupported_caught": 0.6, "balanced_accuracy": 0.7, "kappa": 0.4}
    )
    assert metrics.agreement(90, 0, 10, 0)["kappa"] == 0


def test_pass_k_is_a_mean_over_scenarios():
    mixed = report(steady="++++", flaky="+++-", broken="----")

    assert mixed.pass_all(2).value == pytest.approx((1 + 0.5 + 0) / 3)
    assert mixed.pass_at(2).value == pytest.approx(2 / 3)
    with pytest.raises(UsageError, match="k cannot be 5"):
        mixed.pass_all(5)


def test_a_rare_wrong_refusal_weighs_as_one_refusal():
    right = [Trial(scenario="a", seed=seed, scores={"refusal_precision": [1]}) for seed in range(9)]
    wrong = Trial(scenario="b", seed=0, scores={"refusal_precision": [0]})

    assert Report(trials=[*right, wrong], planned=10).scores()["refusal_precision"].value == 0.9


def test_one_broken_scenario_is_a_regression_whatever_else_got_better():
    comparison = report(a="-" * 8, b="+" * 8).against(report(a="+" * 8, b="-" * 8))

    assert comparison.regressions == ["a fell from 8 of 8 to 0 of 8."]


def test_a_new_duplicate_is_a_regression_however_rare():
    before = report(a="+")
    after = before.replace(trials=(Trial(scenario="a", seed=0, failures=["Twice."], duplicates=1),))

    assert after.against(before).regressions == ["a now repeats a write or overruns its budget."]


def test_a_duplicate_in_a_scenario_that_the_baseline_lacks_is_a_regression():
    before = report(a="+")
    after = before.replace(trials=(*before.trials, Trial(scenario="b", seed=0, failures=["Twice."], duplicates=1)))

    assert after.against(before).regressions == ["b now repeats a write or overruns its budget."]


@pytest.mark.parametrize(("trials", "too_few"), [(3, True), (4, False)])
def test_a_comparison_that_could_show_no_drop_says_so(trials, too_few):
    before = report(a="+" * trials)

    assert before.against(before).too_few_trials == too_few
    assert bool(report(a="-" * trials).against(before).regressions) != too_few


def test_chance_seldom_looks_like_a_regression_and_a_real_drop_does():
    dice = random.Random(0)

    def sampled(p):
        return report(**{f"s{n}": dice.choices("+-", [p, 1 - p], k=8) for n in range(20)})

    assert fmean(bool(sampled(0.85).against(sampled(0.85)).regressions) for _ in range(100)) <= 0.05
    assert fmean(bool(sampled(0.65).against(sampled(0.85)).regressions) for _ in range(30)) >= 0.9


def test_success_is_set_against_length_and_failures_are_charged_to_successes():
    common = {"scenario": "a", "tokens": 100, "cost_usd": 0.01}
    trials = [
        Trial(**common, seed=0, steps=4, seconds=1),
        Trial(**common, seed=1, steps=4, seconds=3, stumbles=1, helped_by=["retrying"]),
        Trial(**common, seed=2, steps=2, seconds=9, stumbles=1, helped_by=["retrying"], failures=["No."]),
    ]

    summary = Report(trials=trials, planned=3).summary()

    assert summary["lengths"] == [
        pytest.approx({"steps": 4, "trials": 3, "passed": 2 / 3, "unaided": 1 / 3, "predicted": 0.8**4})
    ]
    assert summary["won_back"] == {"retrying": 1}
    assert summary["per_success"] == pytest.approx(
        {"tokens": 150, "cost_usd": 0.015, "median_seconds": 1, "p95_seconds": 3}
    )


def test_a_report_that_release_0_1_wrote_opens_whole_and_serves_as_a_baseline():
    file = Path(__file__).with_name("report-0.1.0.json")
    report, written = Report.load(file), json.loads(file.read_text())

    assert report.model_dump(mode="json")["trials"] == written["trials"]
    assert [trial.scenario for trial in report.failures] == ["wrong"]
    assert report.against(report).regressions == []
