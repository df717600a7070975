from .contract import Clause, Contract
from .renewal import Outlook, Recheck, RenewalDecision
from .review import Review
from .settings import Settings, current_settings
from .task import Assignment, Task
from .upload import ReportPart, Upload, UploadPart

__all__ = [
    "Assignment",
    "Clause",
    "Contract",
    "Outlook",
    "Recheck",
    "RenewalDecision",
    "ReportPart",
    "Review",
    "Settings",
    "Task",
    "Upload",
    "UploadPart",
    "current_settings",
]
