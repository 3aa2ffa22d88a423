"""What `cragline doctor` finds."""

from typing import Literal

from cragline.core.record import Record


class Finding(Record):
    check: str
    #: `warning`: cragline works, with the loss that `detail` names.
    status: Literal["ok", "warning", "failed"]
    detail: str
