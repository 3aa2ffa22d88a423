"""Half of the questions choose the threshold. The other half, which chose nothing, say how good it is."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from cragline.agent import Agent
from cragline.core.errors import UsageError
from cragline.core.principal import Principal
from cragline.core.record import digest
from cragline.evals import metrics
from cragline.evals.calibration.labels import Labelled
from cragline.graph.parts import local_models
from cragline.graph.settings import Settings
from cragline.knowledge import Knowledge
from cragline.policies import logistic
from cragline.policies.calibration import Calibration, log_odds
from cragline.policies.grading import Grading

FEWEST_QUESTIONS = 20
#: Standard errors: by how many the fitted half must clear the target, and how wide a reported interval is (95%).
CAUTION, INTERVAL = 1.0, 1.96


class LabelledOutcome(NamedTuple):
    question: Labelled
    #: By the shipped weights. None when there was nothing to quote at any threshold.
    chance: float | None
    right: bool


class Share(NamedTuple):
    part: int
    whole: int

    @property
    def value(self) -> float:
        return self.part / self.whole if self.whole else 0.0

    def bounds(self, errors: float = INTERVAL) -> tuple[float, float]:
        """Wilson's interval, which stays honest for few questions and for shares near 1."""
        return metrics.interval(self.value, self.whole, errors) if self.whole else (0.0, 1.0)


class CurvePoint(NamedTuple):
    threshold: float
    #: Right answers among those given; answers given among all questions; right answers among the answerable.
    precision: Share
    coverage: Share
    recall: Share


class CalibrationReport(NamedTuple):
    target: float
    #: With the threshold that reaches the target on the fitted half, or failing that the one that comes closest.
    calibration: Calibration
    fitted: CurvePoint
    held_out: CurvePoint
    #: The held-out half, at every threshold that makes a difference, strictest first.
    curve: list[CurvePoint]

    @property
    def is_met(self) -> bool:
        """Whether the fitted half reached the target, and the held-out half does not rule it out."""
        return _floor(self.fitted) >= self.target and self.held_out.precision.bounds()[1] >= self.target


def outcomes(
    knowledge: Knowledge, questions: Iterable[Labelled], principal: Principal | None = None
) -> Iterator[LabelledOutcome]:
    """Asks each question with no threshold. What is searched and read does not depend on one."""
    unchanged = Calibration(models=local_models(knowledge.models), slope=1, intercept=0, threshold=0)
    agent = Agent(knowledge, settings=Settings(grading=Grading(calibration=unchanged)))
    for question in questions:
        answer = agent.ask(question.text, principal=principal, history=question.history)
        if answer.status == "failed":
            raise UsageError(
                f"{question.text!r:.60} failed ({answer.reason}); see `cragline trace show {answer.run_id}`."
            )
        yield LabelledOutcome(
            question, answer.confidence, answer.status == "answered" and question.accepts(answer.text)
        )


def check_size(questions: Sequence[Labelled]) -> None:
    if (count := len({question.text for question in questions})) < FEWEST_QUESTIONS:
        raise UsageError(f"Calibrating needs {FEWEST_QUESTIONS} different questions and there are {count}; add more.")


def calibrate(found: Sequence[LabelledOutcome], precision: float, models: Mapping[str, str]) -> CalibrationReport:
    check_size([outcome.question for outcome in found])
    fitting, held_out = _halves(found)
    line = _line(fitting, models)
    if not (points := _curve(fitting, line)):
        raise UsageError("No question found anything to quote; check --store, --tenant and --roles.")
    reaching = [point for point in points if _floor(point) >= precision]
    chosen = reaching[-1] if reaching else max(points, key=_floor)
    calibration = line.replace(threshold=chosen.threshold)
    return CalibrationReport(
        precision, calibration, chosen, _point(held_out, line, chosen.threshold), _curve(held_out, line)
    )


def _halves(found: Sequence[LabelledOutcome]) -> tuple[list[LabelledOutcome], list[LabelledOutcome]]:
    """Alike in their share of unanswerable questions, whatever the file's order. A repeated question counts once."""
    once = {(outcome.question.text, outcome.question.history): outcome for outcome in found}.values()
    shuffled = sorted(once, key=lambda outcome: (not outcome.question.answers, digest(outcome.question.text)))
    return shuffled[::2], shuffled[1::2]


def _line(fitting: Sequence[LabelledOutcome], models: Mapping[str, str]) -> Calibration:
    quoted = [(log_odds(one.chance), one.right) for one in fitting if one.chance is not None]
    rows, labels = [(odds, 1) for odds, _ in quoted], [right for _, right in quoted]
    slope, intercept = logistic.fit(rows, labels, prior=(1, 0), stiffness=(4, 1))
    # Never downhill, so that the answer with the best shipped chance stays the best.
    return Calibration(models=dict(models), slope=max(slope, 0.1), intercept=intercept, threshold=0)


def _curve(found: Sequence[LabelledOutcome], line: Calibration) -> list[CurvePoint]:
    thresholds = {line.apply(one.chance) for one in found if one.chance is not None}
    return [_point(found, line, threshold) for threshold in sorted(thresholds, reverse=True)]


def _point(found: Sequence[LabelledOutcome], line: Calibration, threshold: float) -> CurvePoint:
    given = [one.right for one in found if one.chance is not None and line.apply(one.chance) >= threshold]
    answerable = sum(bool(one.question.answers) for one in found)
    return CurvePoint(
        threshold, Share(sum(given), len(given)), Share(len(given), len(found)), Share(sum(given), answerable)
    )


def _floor(point: CurvePoint) -> float:
    return point.precision.bounds(CAUTION)[0]
