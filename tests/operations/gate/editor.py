"""Editing an operation and approving the result, as an approver does."""

from opsconsole.operations.gate import edits


def edit(operation, user, **changes):
    wanted = edits.Edit(operation.id, user, operation.digest, operation.plan.arguments | changes)
    return edits.edit_and_approve(wanted, edits.preview(wanted).preview_digest)
