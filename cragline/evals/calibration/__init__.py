"""Fitting the confidence of quoted answers, and the threshold on it, to a team's own labelled questions."""

from cragline.evals.calibration.fitting import Outcome, Report, calibrate, outcomes
from cragline.evals.calibration.labels import Labelled

__all__ = ["Labelled", "Outcome", "Report", "calibrate", "outcomes"]
