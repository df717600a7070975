from .contract import Clause, Contract
from .settings import Settings, current_settings
from .task import Assignment, Task

__all__ = [
    "Assignment",
    "Clause",
    "Contract",
    "Settings",
    "Task",
    "current_settings",
]
