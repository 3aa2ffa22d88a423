"""When an earlier answer may be given again."""

from cragline.core.record import Record


class Caching(Record):
    enabled: bool = False
