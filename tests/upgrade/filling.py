"""Fills an empty database through the product, and prints what `resuming` has to know about it."""

import io
import json
import os
from datetime import timedelta

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.utils import timezone
from standardwebhooks import Webhook

from audit import copies
from audit.entries import COMMAND_LINE
from opsconsole.config import Config
from opsconsole.connectors import syncing
from opsconsole.maintenance import applying, holding, previewing
from opsconsole.operations import cancelling, pausing
from opsconsole.operations.models import Operation
from outbox.dispatcher import Dispatcher
from tests.mailserver import MailServer
from tests.office import GROUP, Office
from tests.receiver import Receiver, answer, drop
from tests.upgrade.release import HERE, PORT


def command(*arguments):
    call_command(*arguments, stdout=(out := io.StringIO()))
    return out.getvalue().strip()


def row_counts():
    with connection.cursor() as cursor:
        tables = sorted(connection.introspection.table_names())
        return {table: cursor.execute(f'SELECT count(*) FROM "{table}"').fetchone()[0] for table in tables}


def set_up(office):
    today = timezone.localdate()
    office.user("deputy", member_of=[GROUP])
    delegation = f"""
    [[delegations]]
    name = "leave"
    manager = "legal-manager"
    delegate = "deputy"
    first_day = {today}
    last_day = {today + timedelta(7)}
    """
    applying.apply(((HERE / "setup.toml").read_text().replace("$port", str(PORT)) + delegation).encode(), COMMAND_LINE)
    register = Config().home / "register.csv"
    register.write_text(f"number,group,end_date,notice_period\nC-1,{GROUP},{today + timedelta(400)},30 days")
    command("import_contracts", register)
    office.token = command("token", "billing-agent")
    Client().force_login(office.manager)


def post_to_inbox(body):
    now, text = timezone.now(), json.dumps(body)
    headers = {"webhook-id": "first", "webhook-timestamp": str(int(now.timestamp())), "host": "localhost"}
    headers["webhook-signature"] = Webhook(os.environ["HOOK_SECRET"]).sign("first", now, text)
    assert Client().post("/api/v1/inbox/bank", text, "application/json", headers=headers).status_code == 200


def fill(office, receiver):
    def pay(invoice, amount="10.00"):
        return office.propose("pay_invoice", {"invoice": invoice, "amount": amount}, key=invoice)

    office.work(pay("completed"))
    undone = office.work(pay("compensated"))
    office.work(office.approve(office.propose("undo_operation", {"operation": str(undone.id), "reason": "Twice"})))
    erased = str(office.work(pay("erased")).id)
    previewing.confirm(COMMAND_LINE, "operation", erased, previewing.preview("operation", erased).code, "Case 12")
    holding.place(COMMAND_LINE, "operation", str(office.reject(pay("rejected", "5000.00")).id), "Dispute")
    cancelling.cancel(pay("cancelled", "5000.00").id, office.clerk.actor)
    receiver.script("/charges", answer(422))
    office.work(pay("failed"))
    office.work(office.approve(office.propose("create_task", {"contract": "C-1", "title": "Decide", "group": GROUP})))
    post_to_inbox({"type": "unheard.of"})  # a dead letter
    syncing.start("register", COMMAND_LINE)
    pay("at-the-gate", "5000.00")
    receiver.script("/archive", drop(apply=True))
    office.work(office.propose("file_record", {"invoice": "with-a-person"}))
    office.work(office.propose("file_record", {"invoice": "behind-the-breaker"}))
    office.dispatcher.drain()
    command("audit", "checkpoint")
    command("audit", "verify")
    pausing.pause(office.operator, "tool", "create_task", "Audit week")
    office.approve(pay("approved", "5000.00"))  # these two are not sent yet, and their entries are not sealed
    pay("accepted")


def main():
    command("prepare")
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    with Receiver(port=PORT) as receiver, MailServer() as mail:
        settings.EMAIL_URL = mail.url
        set_up(office := Office(Dispatcher()))
        fill(office, receiver)
    facts = {
        "made_at": timezone.now().isoformat(),
        "token": office.token,
        "checkpoint": (settings.CHECKPOINTS / copies.LATEST).read_text("utf-8"),
        "states": {str(each.id): each.state for each in Operation.objects.order_by("id")},
        "rows": row_counts(),
    }
    print(json.dumps(facts))
