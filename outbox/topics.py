"""What a kind of message has to say for itself."""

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
        """For the log."""
        return None

    def lock(self, change: Change, batch: list[Message]) -> None:  # noqa: B027
        """Lock what `settle` will write, which comes before the messages in the order of locks."""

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
        """Whether to store what a late call sent and heard, once its message is gone. It may have been erased."""
        return False

    def settle_late(self, change: Change, message: Message, result: Result) -> None:  # noqa: B027
        """Hear of a call that ended after its lease. The message is as it was then, and may be gone."""


topics: dict[str, Topic] = {}


def register(*kinds: Topic) -> None:
    topics.update((topic.name, topic) for topic in kinds)
