"""Measuring an agent."""

from cragline.evals.comparing import compare
from cragline.evals.report import Report
from cragline.evals.running import evaluate
from cragline.evals.scenario import Scenario
from cragline.evals.trial import Trial

__all__ = ["Report", "Scenario", "Trial", "compare", "evaluate"]
