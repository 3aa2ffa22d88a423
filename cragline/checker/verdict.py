"""What a check concludes about one sentence."""

from cragline.core.answer import Label
from cragline.core.documents import Excerpt
from cragline.core.record import Record


class Verdict(Record):
    label: Label
    #: From 0 to 1: 1 for a quote, 0 for a certain fault.
    support: float
    #: What is wrong, in words that a repair can act on.
    why: str = ""
    #: The source sentences that it rests on or comes closest to, best first, whatever its markers said.
    excerpts: tuple[Excerpt, ...] = ()
    #: The claim as a judge must see it: a row with its headings, a pronoun with its noun, a "Yes" with its question.
    claim: str = ""
    #: It could carry data away if shown: it holds an image, active HTML or an invented address, or is too long to tell.
    unsafe: bool = False
