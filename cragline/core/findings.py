"""The results of checks, as `cragline doctor` prints them."""

from typing import Literal

from cragline.core.record import Record


class Finding(Record):
    """The result of one check of a store, a model or a tool."""

    check: str
    #: `warning`: cragline works, with the loss that `detail` names.
    status: Literal["ok", "warning", "failed"]
    detail: str
