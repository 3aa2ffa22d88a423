"""Giving an agent the calibration that its store keeps."""

from cragline.knowledge import Knowledge
from cragline.knowledge.retriever import Retriever
from cragline.models.local import Models
from cragline.policies.evidence import Grading
from cragline.policies.evidence.calibration import JOBS
from cragline.storage.calibration import load_calibration


def calibrated(grading: Grading, knowledge: Knowledge | Retriever) -> Grading:
    stored = None if grading.calibration else load_calibration(knowledge.database)
    return grading.calibrated(stored, local_models(knowledge.models))


def local_models(models: Models) -> dict[str, str]:
    return {job: getattr(models, job).name for job in JOBS}
