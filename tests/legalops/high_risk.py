"""Calls of the high-risk tools, their providers and their two approvals."""

from audit.entries import COMMAND_LINE
from opsconsole.configuration.config_file import apply
from tests.legalops.parties import ADDRESS

PAYMENT = {"contract": "C-1", "invoice": "INV-7", "amount": "1250.5", "currency": "TRY", "purpose": "October"}
TERMINATION = {"contract": "OPEN", "ground": "notice", "ends_on": "2026-12-31", "text": "We have moved.\n\nThanks."}


def provide(tool="request_payment", **keys):
    keys = {"tool": tool, "destination": "billing", "path": "/calls"} | keys
    apply("\n".join(["[[providers]]", *(f'{key} = "{each}"' for key, each in keys.items())]).encode(), COMMAND_LINE)


def by_two(legal, operation):
    assert legal.approve(operation).state == "awaiting_approval"
    return legal.approve(operation, legal.second)


def undo(legal, operation):
    return legal.propose("undo_operation", {"operation": str(operation.id), "reason": "A mistake"})


def outward(mail):
    return [each for each in mail.messages if ADDRESS in each.recipients]
