"""Fitting the confidence of quoted answers, and the threshold on it, to a team's own labelled questions."""

from cragline.evals.calibration.fitting import CalibrationReport, LabelledOutcome, calibrate, outcomes
from cragline.evals.calibration.labels import Labelled

__all__ = ["CalibrationReport", "Labelled", "LabelledOutcome", "calibrate", "outcomes"]
