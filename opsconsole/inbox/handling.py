"""Handling a stored message. What its handler writes commits together with its "done" mark, or not at all."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from audit.entries import WORKER, Actor, record
from opsconsole.operations import pauses
from opsconsole.store.change import Change
from opsconsole.tools import Json, Refusal
from outbox import messages
from outbox.models import Message
from outbox.outcomes import Outcome, Result
from outbox.settlement import PASSING
from outbox.topics import Send, Topic
from outbox.transports.replies import one_line

from . import content
from .models import Receipt, Source
from .sources import sources

NO_CALL = Result(Outcome.HELD, "")
SOON = Result(Outcome.HELD, "", retry_after=1)

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Inbound:
    source: Source
    id: str
    body: Json
    exact_body: Json  # with each decimal as it was written, for msgspec to encode

    @property
    def actor(self) -> Actor:
        return Actor("service", self.source.queue, self.source.name)


class NotYet(Exception):
    """Raised by a handler that wants the message again in a second. It spends no attempt."""


type Handler = Callable[[Change, Inbound], None]

handlers: dict[str, Handler] = {}


def register(*by_type: tuple[str, Handler]) -> None:
    handlers.update(by_type)


class InboxTopic(Topic):
    name = "inbox"

    def prepare(self, batch: list[Message]) -> list[Send | Result]:
        return [NO_CALL] * len(batch)

    def payload_to_keep(self, message: Message) -> Json:
        return content.omitted(message.payload)

    def settle(self, change: Change, message: Message, result: Result) -> None:
        worker_died = result.outcome is Outcome.UNKNOWN  # perhaps of this very message
        if worker_died or result == pauses.HELD:
            super().settle(change, message, result)
            return
        try:
            _handle(message.payload)
        except NotYet:
            messages.hold(change, message, SOON)
        except PASSING:
            raise
        except Refusal as refusal:
            if (about := content.operations_in(content.opened(message.payload))) and all(each.erased for each in about):
                _drop(change, message, refusal)
            else:
                self._fail(change, message, Result(Outcome.REFUSED, one_line(refusal.detail)))
        except Exception as error:
            if not message.spent:
                log.exception("The handler of message %s broke", message.id)
            self._fail(change, message, Result(Outcome.NOT_APPLIED, f"its handler broke ({type(error).__name__})"))
        else:
            messages.finish(change, message)

    def _fail(self, change: Change, message: Message, result: Result) -> None:
        message.tries, message.spent = message.tries + 1, message.spent + 1
        super().settle(change, message, result)


def _drop(change: Change, message: Message, refusal: Refusal) -> None:
    """Delete a message about an erased operation. As a dead letter, it would keep the erased data."""
    receipt = message.payload["receipt"]
    Receipt.objects.filter(pk=receipt).update(done_at=change.now)
    record(change, WORKER, "dead_letter.dropped", details={"topic": message.topic, "code": refusal.code})
    messages.finish(change, message)


def _handle(stored: Json) -> None:
    payload = content.opened(stored)
    if "body" not in payload:
        raise Refusal("unreadable", "Its content cannot be decrypted.")
    inbound = Inbound(sources()[payload["source"]], payload["id"], payload["body"], content.exact_body(stored))
    kind = inbound.body["type"]
    if not inbound.source.is_active:
        raise Refusal("inactive", "Its source has been deactivated.")
    if kind not in handlers:
        raise Refusal("unknown_type", f"Nothing handles messages of the type {kind[:100]!r}.")
    with Change() as change:  # a savepoint, so that a handler that fails leaves nothing behind
        handlers[kind](change, inbound)
        Receipt.objects.filter(pk=payload["receipt"]).update(done_at=change.now)
        record(change, inbound.actor, "inbox.handled", details={"type": kind, "receipt": payload["receipt"]})
