"""Whether the evidence supports each sentence of a draft."""

from cragline.checker.local import Entail, Verdict, check, check_all
from cragline.checker.markers import cite, defuse
from cragline.checker.sentences import Sentence, parse
from cragline.checker.support import Checking

__all__ = ["Checking", "Entail", "Sentence", "Verdict", "check", "check_all", "cite", "defuse", "parse"]
