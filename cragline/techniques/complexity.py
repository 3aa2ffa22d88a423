"""The shape of a question, as numbers from which to learn how much retrieval it needs."""

import re

from cragline.policies.calibration import Signals
from cragline.techniques.general import is_general, is_ours
from cragline.text.hops import needs_a_hop, spelt_names
from cragline.text.overlap import asked

_ASKING = r"what|which|who|whom|whose|when|where|why|how"


def signals(question: str) -> Signals:
    """Each is scaled to lie near 0 for a short, plain question."""
    later = question.partition(" ")[2]
    return {
        "bias": 1.0,
        "describes": float(needs_a_hop(question)),
        "words": (min(len(asked(question)), 20) - 5) / 4,
        "names": min(len(spelt_names(later)), 6) / 2,
        "clauses": min(len(re.findall(rf"\b(?:{_ASKING}|that|and)\b|,", later)), 4) / 2,
        "asks_late": float(not re.match(rf"(?i)(?:\w+ )?(?:{_ASKING})\b", question) and len(question) > 60),
        "general": float(is_general(question)),
        "ours": float(is_ours(question)),
    }
