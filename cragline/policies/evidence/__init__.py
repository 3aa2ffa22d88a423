"""How good the evidence is, what to quote from it, and how likely that is to be the answer."""

from cragline.policies.evidence.calibration import Calibration
from cragline.policies.evidence.grading import Grading, relevance

__all__ = ["Calibration", "Grading", "relevance"]
