"""Fills an empty database through the product, and prints what `resuming` has to know about it."""

import io
import json
import os
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.urls import reverse
from django.utils import timezone
from standardwebhooks import Webhook

from audit import checkpoint_files
from audit.entries import COMMAND_LINE
from opsconsole.backup import archive
from opsconsole.backup.journal_replay import begin_restore_mode, find_journal
from opsconsole.config import Config
from opsconsole.configuration import config_file
from opsconsole.connectors import syncs
from opsconsole.events import replay
from opsconsole.events.models import Subscription
from opsconsole.legalops.models import Contract
from opsconsole.legalops.notices.proof_of_service import occasions
from opsconsole.legalops.renewals.decide import decide
from opsconsole.legalops.uploads import attempts, launcher, lifecycle
from opsconsole.legalops.uploads.preview import ImportPreview
from opsconsole.monitoring import totals
from opsconsole.operations import pauses
from opsconsole.operations.control import cancellation, restore_mode
from opsconsole.operations.gate import reminders
from opsconsole.operations.models import Operation
from opsconsole.people.models import User
from opsconsole.retention import erasure_requests, legal_holds
from tests.connectors.source import Source
from tests.dispatcher import Dispatcher
from tests.gateway.mcp_servers import Scripted
from tests.mailserver import MailServer
from tests.office import GROUP, Office, later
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
    config_file.apply(
        ((HERE / "setup.toml").read_text().replace("$port", str(PORT)) + delegation).encode(), COMMAND_LINE
    )
    register, end = Config().home / "register.csv", today + timedelta(400)
    register.write_text(
        "number,group,end_date,renewal_term,notice_period,notice_email,clause\n"
        f"C-1,{GROUP},{end},1 year,30 days,legal@counterparty.example,Clause 12. It renews by a year.\n"
        f"C-2,{GROUP},{end},1 year,30 days,legal@counterparty.example,\n"
        f"UNCLEAR,{GROUP},{end},,[***],,"
    )
    command("import_contracts", register)
    office.token = command("token", "billing-agent")


def recover():
    """What a restore does once the data is loaded, and then the end of its recovery."""
    command("backup", file := Config().home / "backup.zip")
    manifest = archive.check(file).manifest
    begin_restore_mode(manifest, find_journal(manifest, None))
    restore_mode.end(COMMAND_LINE, "Nothing was open")


def use_the_legal_pack(office):
    today, contract = timezone.localdate(), Contract.objects.get(number="C-2")
    office.work(office.approve(office.propose("create_task", {"contract": "C-1", "title": "Decide", "group": GROUP})))
    decide(office.manager, contract.pk, contract.end_date, "end", "Too dear")
    office.work(office.approve(office.propose("send_notice", {"contract": "C-2"})))
    (pages := Client(headers={"host": "localhost"})).force_login(office.clerk)
    service = {"occasion": occasions(contract)[0].key, "method": "notary", "reference": "Journal 4471"}
    service |= {"sent_on": today, "received_on": today, "file": SimpleUploadedFile("proof.txt", b"Served")}
    assert pages.post(f"/notices/contracts/{contract.pk}/", service).status_code == 302


def upload_registers():
    admin = User.objects.get(username="admin")
    upload = lifecycle.receive(admin, "imported.csv", io.BytesIO(f"number,group\nC-3,{GROUP}".encode()))
    lifecycle.start(admin, upload, ImportPreview(upload, None).choices)
    attempts.run(launcher.claim())
    lifecycle.receive(admin, "draft.csv", io.BytesIO(b"number\nC-4"))


def sync_a_register(office):
    with Source() as source:
        source.rows = 2
        office.destination(source.url, "erp")
        path = "/?period=2026-07&page={page}&size={size}"
        connector = f'connectors = [{{name="leases", destination="erp", path="{path}", group="{GROUP}"}}]'
        config_file.apply(connector.encode(), COMMAND_LINE)
        syncs.start("leases", COMMAND_LINE)
        office.work()
        source.shutdown()
    office.destination(f"http://127.0.0.1:{PORT}/erp", "erp")


def change_a_contract_under_a_proposal(office):
    """Leaves a recheck for the next sweep. The proposal is sent over HTTP, where it draws on the agent's rate."""
    proposal = {"tool": "send_notice", "arguments": {"contract": "C-1"}}
    headers = {"host": "localhost", "authorization": f"Bearer {office.token}", "idempotency-key": "outdated"}
    operation = Client().post("/api/v1/operations", proposal, "application/json", headers=headers).json()
    (register := Config().home / "correction.csv").write_text("number,notice_period\nC-1,60 days")
    command("import_contracts", register)
    cancellation.cancel(UUID(operation["id"]), office.clerk.actor)


def mistype_a_password():
    Client(headers={"host": "localhost"}).post(reverse("admin:login"), {"username": "deputy", "password": "wrong"})


def offer_an_mcp_tool(office):
    with Scripted() as server:
        office.destination(server.url, "crm")
        offer = f'mcp_servers = [{{destination="crm", path="/mcp", approver_group="{GROUP}", tools=["add_lead"]}}]'
        config_file.apply(offer.encode(), COMMAND_LINE)
        office.work()
    office.destination(f"http://127.0.0.1:{PORT}/crm", "crm")  # later checks must not go to a port that was given up


def post_to_inbox(body):
    now, text = timezone.now(), json.dumps(body)
    headers = {"webhook-id": "first", "webhook-timestamp": str(int(now.timestamp())), "host": "localhost"}
    headers["webhook-signature"] = Webhook(os.environ["HOOK_SECRET"]).sign("first", now, text)
    assert Client().post("/api/v1/inbox/bank", text, "application/json", headers=headers).status_code == 200


def fill(office, receiver):
    def pay(invoice, amount="10.00"):
        return office.propose("pay_invoice", {"invoice": invoice, "amount": amount}, key=invoice)

    recover()
    office.work(pay("completed"))
    undone = office.work(pay("compensated"))
    office.work(office.approve(office.propose("undo_operation", {"operation": str(undone.id), "reason": "Twice"})))
    erased = str(office.work(pay("erased")).id)
    erasure_requests.confirm(
        COMMAND_LINE, "operation", erased, erasure_requests.preview("operation", erased).code, "Case 12"
    )
    legal_holds.place(COMMAND_LINE, "operation", str(office.reject(pay("rejected", "5000.00")).id), "Dispute")
    cancellation.cancel(pay("cancelled", "5000.00").id, office.clerk.actor)
    receiver.script("/charges", answer(422))
    office.work(pay("failed"))
    use_the_legal_pack(office)
    upload_registers()
    sync_a_register(office)
    offer_an_mcp_tool(office)
    mistype_a_password()
    for _ in range(200):  # enough entries for the audit tree to store a node
        pay("completed")
    post_to_inbox({"type": "unheard.of"})  # a dead letter
    syncs.start("register", COMMAND_LINE)
    with later(days=-2):
        pay("at-the-gate", "5000.00")
    reminders.remind()
    receiver.script("/archive", drop(apply=True))
    office.work(office.propose("file_record", {"invoice": "with-a-person"}))
    office.work(office.propose("file_record", {"invoice": "behind-the-breaker"}))
    office.dispatcher.drain()
    command("audit", "checkpoint")
    command("audit", "verify")
    change_a_contract_under_a_proposal(office)
    pauses.pause(office.operator, "tool", "create_task", "Audit week")
    office.approve(pay("approved", "5000.00"))  # these two are not sent yet, and their entries are not sealed
    pay("accepted")
    replay.replay_period(Subscription.objects.get(name="ledger"), timezone.now() - timedelta(1), None, COMMAND_LINE)
    totals.share()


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
        "checkpoint": (settings.CHECKPOINTS / checkpoint_files.LATEST).read_text("utf-8"),
        "states": {str(each.id): each.state for each in Operation.objects.order_by("id")},
        "rows": row_counts(),
    }
    print(json.dumps(facts))
