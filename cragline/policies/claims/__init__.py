"""Whether the evidence supports each sentence of a draft."""

from cragline.policies.claims.draft import Sentence, parse
from cragline.policies.claims.markers import cite, defuse
from cragline.policies.claims.support import Checking
from cragline.policies.claims.verdict import Entail, Verdict, check, check_all

__all__ = ["Checking", "Entail", "Sentence", "Verdict", "check", "check_all", "cite", "defuse", "parse"]
