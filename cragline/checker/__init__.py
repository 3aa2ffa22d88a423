"""Whether the evidence supports each sentence of a draft."""

from cragline.checker.exact import exact_fault, verbatim
from cragline.checker.figures import Figure, unknown_figures
from cragline.checker.local import Entail, check, check_all
from cragline.checker.markers import cite, defuse
from cragline.checker.sentences import Sentence, Splitter, parse
from cragline.checker.support import Checking
from cragline.checker.verdict import Verdict

__all__ = [
    "Checking",
    "Entail",
    "Figure",
    "Sentence",
    "Splitter",
    "Verdict",
    "check",
    "check_all",
    "cite",
    "defuse",
    "exact_fault",
    "parse",
    "unknown_figures",
    "verbatim",
]
