"""Takes a call with an unknown outcome for one that failed, as a queue with retries does."""

from dataclasses import replace

from opsconsole.operations.steps.sender import StepTopic
from outbox.outcomes import Outcome

_conclude = StepTopic.conclude


def conclude(self, change, operation, message, result):
    guessed = replace(result, outcome=Outcome.NOT_APPLIED) if result.outcome is Outcome.UNKNOWN else result
    _conclude(self, change, operation, message, guessed)


StepTopic.conclude = conclude
