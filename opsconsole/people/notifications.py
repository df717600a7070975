"""Telling staff: in the console at once, and by one mail for all that has gathered since the last sweep."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from uuid import UUID

from django.conf import settings

from opsconsole.store import rows
from opsconsole.store.change import Change
from opsconsole.tools import MAIL, Mail
from outbox import messages
from outbox.destinations import destinations
from outbox.models import Destination, Message
from outbox.network import Network
from outbox.outcomes import Result
from outbox.topics import Send, Topic

from .directory import user_by_id
from .models import Notification

BATCH = 2000
LINKS_IN_A_MAIL = 20


def operation_url(operation: UUID) -> str:
    return f"{settings.PUBLIC_URL}/operations/{operation}/"


def notify(
    change: Change, user_ids: Iterable[int], kind: Notification.Kind, operation: UUID | None, *, mail: bool = False
) -> None:
    mail_at = change.now if mail and settings.EMAIL_URL else None
    for user_id in set(user_ids):
        change.add(
            rows.new(
                Notification, user_id=user_id, kind=kind, operation=operation, created_at=change.now, mail_at=mail_at
            )
        )


def mail_gathered() -> int:
    with Change() as change:
        gathered = (
            Notification.objects.filter(mail_at__isnull=False)
            .order_by("id")
            .select_for_update(skip_locked=True)[:BATCH]
        )
        by_user = defaultdict(list)
        for notification in gathered:
            by_user[notification.user_id].append(notification)
            notification.mail_at = None
            change.save(notification, "mail_at")
        for user_id, notifications in by_user.items():
            if (user := user_by_id(user_id)).is_active and user.email:
                messages.enqueue(change, NotificationMail.name, MAIL, {"to": user.email, **_compose(notifications)})
    return len(gathered)


def _compose(notifications: list[Notification]) -> dict[str, str]:
    lines = [
        f"{each}:\n{operation_url(each.operation) if each.operation else settings.PUBLIC_URL}"
        for each in notifications[:LINKS_IN_A_MAIL]
    ]
    if (more := len(notifications) - LINKS_IN_A_MAIL) > 0:
        lines.append(f"And {more} more:\n{settings.PUBLIC_URL}")
    subject = str(notifications[0]) if len(notifications) == 1 else f"{len(notifications)} things need your attention"
    return {"subject": subject, "text": "\n\n".join(lines)}


class NotificationMail(Topic):
    name = "notification"

    def prepare(self, batch: list[Message]) -> list[Send | Result]:
        return [Send(f"mail to {each.payload['to']}", partial(_send, destinations()[MAIL], each)) for each in batch]


async def _send(destination: Destination, message: Message, network: Network) -> Result:
    mail = Mail((message.payload["to"],), message.payload["subject"], message.payload["text"], to_staff=True)
    return await network.mail(destination, mail, message.id.hex)
