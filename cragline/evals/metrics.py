"""The arithmetic of an evaluation. Every function is pure."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist, fmean, pstdev

_Z = NormalDist().inv_cdf(0.975)

#: Trials that passed, and trials.
Tally = tuple[int, int]


def pass_at(k: int, passed: int, trials: int) -> float:
    """The unbiased estimate of the chance that at least one of `k` trials passes."""
    return 1 - math.comb(trials - passed, k) / math.comb(trials, k)


def pass_all(k: int, passed: int, trials: int) -> float:
    """The unbiased estimate of pass^k: the chance that all of `k` trials pass."""
    return math.comb(passed, k) / math.comb(trials, k)


def interval(mean: float, n: int, errors: float = _Z) -> tuple[float, float]:
    """Wilson's, by default at 95%. It serves for any values from 0 to 1: they vary no more than a coin of that mean."""
    middle, width = n * mean + errors**2 / 2, errors * math.sqrt(max(n * mean * (1 - mean), 0) + errors**2 / 4)
    return max((middle - width) / (n + errors**2), 0), min((middle + width) / (n + errors**2), 1)


def paired_interval(differences: Sequence[float], reach: float) -> tuple[float, float]:
    """Student's at 95%, as if two more pairs had differed by `reach`, one each way.

    Without them, pairs that happen to agree would claim certainty. For passes and failures this is Bonett and Price's
    adjustment, and as in the sign test it takes six pairs that differ one way to exclude zero.
    """
    padded, freedom = [*differences, reach, -reach], max(len(differences) - 1, 1)
    errors = _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
    width = errors * pstdev(padded) / math.sqrt(len(padded))
    # The padding pulls the mean towards zero, and a cost's long tail lies on the other side.
    low, high = sorted([fmean(padded), fmean(differences)])
    return low - width, high + width


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[max(math.ceil(share * len(values)) - 1, 0)]


def chance_of_drop(pairs: Sequence[tuple[Tally, Tally]]) -> float:
    """The exact chance of so few passes after a change, had it made no difference to any scenario.

    Each pair is one scenario before and after. One pair makes this Fisher's test, and single trials McNemar's.
    """
    chances = [1.0]  # of each number of passes after the change
    for (passed_before, before), (passed_after, after) in pairs:
        passed, ways = passed_before + passed_after, math.comb(before + after, after)
        failed, summed = before + after - passed, [0.0] * (len(chances) + after)
        for more in range(max(after - failed, 0), min(passed, after) + 1):
            share = math.comb(passed, more) * math.comb(failed, after - more) / ways
            for count, chance in enumerate(chances):
                summed[count + more] += chance * share
        chances = summed
    return min(sum(chances[: sum(passed for _, (passed, _) in pairs) + 1]), 1.0)


def recall(ranked: Sequence[str], gold: Mapping[str, int], k: int) -> float:
    return len(gold.keys() & ranked[:k]) / len(gold)


def hit_rate(ranked: Sequence[str], gold: Mapping[str, int], k: int) -> float:
    return float(recall(ranked, gold, k) > 0)


def mrr(ranked: Sequence[str], gold: Mapping[str, int], k: int) -> float:
    return next((1 / rank for rank, document in enumerate(ranked[:k], 1) if document in gold), 0.0)


def ndcg(ranked: Sequence[str], gold: Mapping[str, int], k: int) -> float:
    def gain(grades: Sequence[int]) -> float:
        return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(grades[:k], 1))

    return gain([gold.get(document, 0) for document in ranked]) / gain(sorted(gold.values(), reverse=True))


def agreement(kept: int, lost: int, missed: int, caught: int) -> dict[str, float | None]:
    """Of rulings with labels: supported claims are `kept` or `lost`, and unsupported ones `missed` or `caught`."""
    supported, unsupported = kept + lost, missed + caught
    by_chance = supported * (lost + caught) + unsupported * (kept + missed)
    return {
        "agreement": _share(kept + caught, supported + unsupported),
        "supported_kept": _share(kept, supported),
        "unsupported_caught": _share(caught, unsupported),
        "balanced_accuracy": _share(kept * unsupported + caught * supported, 2 * supported * unsupported),
        "kappa": _share(2 * (kept * caught - lost * missed), by_chance),
    }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
