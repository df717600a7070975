from .contract import Clause, Contract
from .renewal import Outlook, Recheck, RenewalDecision
from .settings import Settings, current_settings
from .task import Assignment, Task

__all__ = [
    "Assignment",
    "Clause",
    "Contract",
    "Outlook",
    "Recheck",
    "RenewalDecision",
    "Settings",
    "Task",
    "current_settings",
]
