"""The interface of a topic: how one kind of message is prepared and settled."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from uuid import UUID

from opsconsole.store.change import Change
from opsconsole.type_aliases import Json

from . import messages
from .models import Message
from .network import Network
from .outcomes import Outcome, Result


@dataclass(frozen=True, slots=True)
class Send:
    """A call that is ready to be made. `perform` runs outside any transaction and must not touch the database."""

    request: str  # kept as evidence
    perform: Callable[[Network], Awaitable[Result]]


class Topic(ABC):
    name: str
    records_successes = True  # as attempts; failures always are
    harmless_to_repeat = True  # if not, a breaker is slow to use one as its probe

    @abstractmethod
    def prepare(self, batch: list[Message]) -> list[Send | Result]:
        """For each leased message, its call, or the result that says why there is none. Writes no message."""

    def operation_of(self, message: Message) -> UUID | None:
        """The id of the operation that a message is for, to put in log records."""
        return None

    def lock(self, change: Change, batch: list[Message]) -> None:  # noqa: B027
        """Lock the rows that `settle` will write. They are always locked before the messages."""

    def settle(self, change: Change, message: Message, result: Result) -> None:
        """Finish, retry or bury the message. The default suits calls that are harmless to repeat."""
        if result.outcome is Outcome.APPLIED:
            messages.finish(change, message)
        elif result.outcome is Outcome.HELD:
            messages.hold(change, message, result)
        elif result.outcome in (Outcome.REFUSED, Outcome.WITHHELD) or messages.exhausted(message):
            messages.bury(change, message, result.summary)
        else:
            messages.retry(change, message, result)

    def payload_to_keep(self, message: Message) -> Json:
        """What an attempt records of it."""
        payload: Json = message.payload
        return payload

    def keeps_late_words(self, change: Change, message: Message) -> bool:
        """Whether to store a late call's request and reply once its message is gone, and perhaps erased."""
        return False

    def settle_late(self, change: Change, message: Message, result: Result) -> None:  # noqa: B027
        """Handle a call that ended after its lease. `message` is an old copy, and its row may be gone."""


topics: dict[str, Topic] = {}


def register(*kinds: Topic) -> None:
    topics.update((topic.name, topic) for topic in kinds)
