"""What this pack adds to the console."""

from opsconsole.legalops.create_task import CreateTask
from opsconsole.legalops.routes import router

__all__ = ["router", "tools"]

tools = [CreateTask()]
