"""Migrates the release's database, reads all of it and finishes what was open, on the day that it was left."""

import json
import time
from datetime import datetime, timedelta

import time_machine
from django.apps import apps
from django.conf import settings
from django.contrib import admin
from django.test import Client
from django.urls import reverse

from audit import checkpoint_files
from audit.entries import COMMAND_LINE
from opsconsole.configuration import config_file
from opsconsole.inbox import content
from opsconsole.operations.models import Operation
from opsconsole.people.models import User
from opsconsole.store import clock
from outbox.models import Message
from tests.dispatcher import Dispatcher
from tests.mailserver import MailServer
from tests.office import Office
from tests.receiver import Receiver
from tests.upgrade.filling import command, row_counts
from tests.upgrade.release import FACTS, HERE, PORT

GROWN_BY_MIGRATING = {"auth_permission", "django_content_type", "django_migrations"}


class Reopened(Office):
    def __init__(self, token):
        self.dispatcher, self.token = Dispatcher(), token
        self.manager, self.operator = (User.objects.get(username=name) for name in ("legal-manager", "operator"))


def read_everything(facts):
    counts = row_counts()
    for table, before in facts["rows"].items():
        assert table in GROWN_BY_MIGRATING or counts[table] >= before, f"{table} has lost rows"
    for model in apps.get_models():
        for row in model._default_manager.all():
            str(row)
    (pages := Client(headers={"host": "localhost"})).force_login(User.objects.get(username="admin"))
    agent = Client(headers={"host": "localhost", "authorization": f"Bearer {facts['token']}"})
    for id, state in facts["states"].items():
        assert agent.get(f"/api/v1/operations/{id}").json()["state"] == state
        assert pages.get(f"/operations/{id}/").status_code == 200
    letter = Message.objects.get(topic="inbox")
    assert "body" not in letter.payload and content.opened(letter.payload)["body"] == {"type": "unheard.of"}
    for model in admin.site._registry:
        listing = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        assert pages.get(listing, follow=True).status_code == 200, listing


def finish(office, receiver):
    retry = office.ask("pay_invoice", {"invoice": "completed", "amount": "10.00"}, key="completed")
    assert retry.replayed and retry.operation.state == "completed"
    unfinished = list(Operation.objects.filter(ended_at=None).values_list("id", flat=True))
    office.approve(Operation.objects.get(state="awaiting_approval"))
    office.resolve(Operation.objects.get(state="needs_human"), "happened")
    office.work_for(rounds=3, minutes=5)
    assert [each.state for each in Operation.objects.filter(pk__in=unfinished)] == ["completed"] * 5
    sent = sorted(each.json["invoice"] for each in receiver.effects if each.path in ("/charges", "/archive/records"))
    assert sent == ["accepted", "approved", "at-the-gate", "behind-the-breaker"], sent


def keep_the_rules_on_repeats(office):
    paid = Operation.objects.get(tool="pay_invoice", subject="completed")
    assert office.propose("pay_invoice", paid.plan.arguments) == paid
    rejected = Operation.objects.get(state="rejected")
    assert office.propose("pay_invoice", rejected.plan.arguments) == rejected
    assert office.propose("file_record", {"invoice": "with-a-person"}).reason == "suspected_duplicate"
    config_file.apply((HERE / "setup.toml").read_text().replace("$port", str(PORT)).encode(), COMMAND_LINE)
    accepted = office.propose("pay_invoice", {"invoice": "new", "amount": "1", "unnamed": "taken"})
    assert accepted.reason == "cap_in_doubt"  # the release ended a recovery on this day
    config_file.apply(b'tools = [{name = "pay_invoice", business_key = ["invoice", "amount"]}]', COMMAND_LINE)
    assert [office.propose("pay_invoice", each.plan.arguments) for each in (paid, rejected)] == [paid, rejected]


def main():
    facts = json.loads(FACTS.read_text("utf-8"))
    settings.CHECKPOINTS.mkdir(parents=True)
    for name in (checkpoint_files.LATEST, "release.checkpoint"):  # the first moves on with the log
        (settings.CHECKPOINTS / name).write_text(facts["checkpoint"], "utf-8")
    command("prepare")
    command("audit", "verify")
    then = datetime.fromisoformat(facts["made_at"]) + timedelta(minutes=1)
    clock.timestamp = time.time  # which time-machine moves
    with time_machine.travel(then), Receiver(port=PORT) as receiver, MailServer() as mail:
        settings.EMAIL_URL = mail.url
        read_everything(facts)
        finish(office := Reopened(facts["token"]), receiver)
        keep_the_rules_on_repeats(office)
    command("audit", "checkpoint")
    command("audit", "verify")
    print("resumed")
