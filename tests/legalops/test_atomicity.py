"""Task, assignment, result, audit entries and outbox message commit together: each write is made to fail in turn."""

from contextlib import contextmanager

import pytest
from django.apps import apps
from django.db import DatabaseError, connection

from opsconsole.legalops.models import Task
from tests.office import GROUP

TASK = {"contract": "SZL-2026-1842", "title": "Decide on renewal"}
IN_BOTH = ["legalops_task", "legalops_assignment", "operations_operation", "audit_entry"]


@contextmanager
def failing(table):
    with connection.cursor() as cursor:
        cursor.execute(f"ALTER TABLE {table} ADD CONSTRAINT out_of_order CHECK (false) NOT VALID")
        try:
            yield
        finally:
            cursor.execute(f"ALTER TABLE {table} DROP CONSTRAINT out_of_order")


def everything():
    models = [model for model in apps.get_models() if model._meta.app_label != "store"]
    return {model: list(model._base_manager.order_by("pk").values()) for model in models}


@pytest.mark.parametrize(
    "table", [*IN_BOTH, "outbox_message", "approvals_approval", "approvals_decision", "people_notification"]
)
def test_an_approval_whose_write_fails_changes_nothing_and_can_be_repeated(office, register, mail, table):
    operation = office.propose("create_task", TASK | {"group": GROUP})
    before = everything()
    with failing(table), pytest.raises(DatabaseError, match="out_of_order"):
        office.approve(operation)
    assert everything() == before
    assert office.work(office.approve(operation)).result == {"task": Task.objects.get().number}


@pytest.mark.parametrize("table", [*IN_BOTH, "operations_key"])
def test_a_proposal_whose_write_fails_leaves_nothing_and_its_key_free(office, register, table):
    office.propose("create_task", TASK | {"group": GROUP})  # a tool's first call also stores the recipe of its key
    before = everything()
    with failing(table), pytest.raises(DatabaseError, match="out_of_order"):
        office.propose("create_task", TASK, key="k")
    assert everything() == before
    assert office.propose("create_task", TASK, key="k").result == {"task": Task.objects.get().number}
