"""Stand-ins for testing an application that is built on cragline."""

from cragline.testing.faults import Fault, FaultSchedule
from cragline.testing.scripted import ScriptedModel

__all__ = ["Fault", "FaultSchedule", "ScriptedModel"]
