"""What is known about a built model, stored beside it."""

from typing import Literal

from cragline.core.record import Record

CARD = "card.json"

Role = Literal["embedder", "reranker", "reader", "checker"]


class Card(Record):
    #: The most tokens in one input, special ones included.
    window: int
    #: The length of a vector, or the number of classes.
    outputs: int
    labels: tuple[str, ...] = ()
    query_prefix: str = ""
    passage_prefix: str = ""
    multilingual: bool = False
    #: "mixed" keeps the most sensitive layers in fp32.
    precision: Literal["int8", "mixed", "fp32"] = "fp32"
    #: How far the outputs were from fp32 on the probes, in the unit of the role's tolerance.
    error: float = 0.0
