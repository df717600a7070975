"""A pause of a destination holds every kind of message for it."""

from audit.entries import COMMAND_LINE
from opsconsole.configuration.config_file import apply
from opsconsole.connectors.models import Sync
from opsconsole.operations import pauses
from opsconsole.tools import MAIL
from tests.connectors.commands import declare, sync
from tests.connectors.source import Source
from tests.office import GROUP, step


def test_a_chat_post_waits(office, billing, receiver, monkeypatch):
    monkeypatch.setenv("HOOK", f"{receiver.url}/hook")
    channel = f'name = "legal"\ngroup = "{GROUP}"\nservice = "slack"\nurl_env = "HOOK"\nallow_private = true'
    apply(f"[[channels]]\n{channel}".encode(), COMMAND_LINE)
    office.offer(step(), risk="medium")
    pauses.pause(office.operator, "destination", "chat-legal", "Too noisy")
    office.work(office.propose())
    assert receiver.requests == []
    pauses.resume(office.operator, "destination", "chat-legal")
    office.work()
    assert [request.path for request in receiver.requests] == ["/hook"]


def test_a_sync_waits_in_the_command_and_in_a_worker(office):
    with Source() as source:
        source.rows = 2
        source.failures.clear()
        office.destination(source.url, "source")
        declare()
        pauses.pause(office.operator, "destination", "source", "Maintenance")
        assert not sync()["complete"]
        office.work()
        assert source.calls == []
        pauses.resume(office.operator, "destination", "source")
        office.work()
        assert source.calls and Sync.objects.get().state != Sync.State.RUNNING
        source.shutdown()


def test_staff_are_still_told_by_mail(office, billing, mail):
    office.offer(step(), risk="medium")
    pauses.pause(office.operator, "destination", MAIL, "Wrong template")
    office.work(office.propose())
    assert [message.recipients for message in mail.messages] == [[office.manager.email]]
