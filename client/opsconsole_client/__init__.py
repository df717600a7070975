"""Propose an agent's tool calls to opsconsole, with retries that cannot act twice."""

from .answers import ConsoleError, Operation, Refused, Unavailable, Uncertain
from .blocking import Console
from .console import AsyncConsole

__all__ = ["AsyncConsole", "Console", "ConsoleError", "Operation", "Refused", "Unavailable", "Uncertain"]
