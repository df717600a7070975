"""When a tool gets another business key, a repeat of what it did before must still be known."""

from collections import Counter
from collections.abc import Sequence
from itertools import batched

from django.db.models import Q
from msgspec.structs import replace

from opsconsole.store import clock, rows
from opsconsole.store.change import Change

from . import keys
from .keys import Kind, Slot
from .models import Operation
from .states import WITHOUT_EFFECT, State

BATCH = 1000


def rekey(tool: str, names: Sequence[str]) -> None:
    """Give its operations the key that these arguments make or, without any, the one for their content.

    One that has not started needs none: it is planned again first, and expires under another business key.
    """
    done = Operation.objects.filter(tool=tool, progress__started=True).exclude(state__in=WITHOUT_EFFECT, alert="")
    if not names:
        recent = Q(ended_at__gt=clock.now() - keys.CONTENT_LASTS)
        done = done.filter(Q(ended_at=None) | recent | Q(state=State.COMPENSATED) | ~Q(alert=""))
    kind = Kind.BUSINESS if names else Kind.CONTENT
    for batch in batched(done.order_by("id").iterator(BATCH), BATCH, strict=False):
        wanted = [(each, digest) for each in batch if (digest := _digest(each, names))]
        generations = Counter(dict(rows.execute(keys.GENERATIONS, [[digest for _, digest in wanted]])))
        with Change(begin=False) as change:
            for operation, digest in wanted:
                slot = Slot(kind, digest, generations[digest], None)
                keys.take(change, slot, operation, operation.fingerprint, operation.agent_id, operation.requester_id)
                generations[digest] += 1


def _digest(operation: Operation, names: Sequence[str]) -> str:
    """Empty if it has been erased, or lacks one of the arguments."""
    if not names:
        return keys.content_key(operation.fingerprint, operation.requester_id)
    plan = operation.plan
    if not plan.arguments.keys() >= set(names):
        return ""
    return keys.business_key(replace(plan, business_key=tuple(plan.arguments[name] for name in names)))
