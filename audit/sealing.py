"""Adding entries to the Merkle tree. Locking the `Head` row lets one process seal at a time."""

import logging
from hmac import compare_digest
from itertools import batched

from django.db import transaction

from opsconsole.store import clock, rows
from opsconsole.store.change import Change

from . import checkpoint_files, entries, keys, merkle, tree
from .entries import Actor
from .merkle import Frontier
from .models import Batch, Head, Node, Pending, Verdict
from .signed_notes import Checkpoint, Verifier
from .tree import Tampered

STATEMENTS_AT_ONCE = 2000
LARGEST_BATCH = 1024  # a proof reads whole batches
REFUSED = "Entry {} was forged, changed or removed before it could be sealed."

WAITING = "SELECT max(id) FROM audit_pending WHERE NOT refused"
# An operation's entries are written under its lock, so the queue's order is also that of their positions.
TAKE = """
WITH taken AS (
    DELETE FROM audit_pending
    WHERE id = ANY(ARRAY(SELECT id FROM audit_pending WHERE NOT refused ORDER BY id LIMIT %s)) RETURNING id, entries
)
SELECT queued.id::text, convert_to(leaf, 'UTF8'), convert_to(mac, 'UTF8')
FROM (SELECT * FROM taken ORDER BY id) statement CROSS JOIN unnest(entries) WITH ORDINALITY queued (id, place)
LEFT JOIN LATERAL (SELECT leaf, mac FROM audit_entry WHERE id = queued.id OFFSET 0) entry ON true
WHERE queued.id IS NOT NULL ORDER BY statement.id, place
"""
STORE = """
INSERT INTO audit_batch (start, entries, hashes, tags, earliest, latest) VALUES (%s, %s::uuid[], %b, %b, %s, %s)
"""

log = logging.getLogger(__name__)


def seal(*, wait: bool = False) -> int:
    """Seal one round of queued entries, and return how many. Without `wait`, skip it if another is sealing."""
    if not _last_waiting():
        return 0
    with transaction.atomic():
        if not (head := _lock_head(wait=wait)):
            return 0
        frontier = Frontier(tree.checkpoint_of(head).size, merkle.split(bytes(head.frontier)))
        if Batch.objects.filter(start__gte=frontier.size).exists():
            raise Tampered(f"The stored tree goes on beyond its checkpoint, at leaf {frontier.size}.")
        taken, mac_of = tree.query(TAKE, [STATEMENTS_AT_ONCE]), entries.authenticator()
        sound, refused = [], []
        for id, leaf, mac in taken:
            if leaf and mac and compare_digest(mac_of(leaf).encode(), mac):
                sound.append((id, merkle.leaf_hash(leaf)))
            else:
                refused.append(id)
        _append(frontier, sound)
        _sign(head, frontier)
        if refused:
            Pending.objects.create(entries=refused, refused=True)
            raise_alarm(REFUSED.format(refused[0]))
    save_checkpoint()
    return len(taken)


def checkpoint() -> Checkpoint:
    """Seal all that has committed so far."""
    last = _last_waiting()
    while last and Pending.objects.filter(refused=False, id__lte=last).exists():
        seal(wait=True)
    save_checkpoint()
    return tree.latest()


def rotate_key(actor: Actor) -> Verifier:
    with Change() as change:
        head = _lock_head(wait=True)
        assert head
        frontier = Frontier(tree.checkpoint_of(head).size, merkle.split(bytes(head.frontier)))
        before, after = keys.signer(head.generation).verifier, keys.signer(head.generation + 1).verifier
        head.generation += 1
        _sign(head, frontier)
        entries.record(change, actor, "audit.key_rotated", details={"before": str(before), "after": str(after)})
    checkpoint()
    return after


def raise_alarm(problem: str) -> None:
    """Record a problem. The first one stays until a later verification passes."""
    Verdict.objects.bulk_create([Verdict()], ignore_conflicts=True)
    Verdict.objects.update(failed_at=clock.now(), goal=None)
    if Verdict.objects.filter(problem="").update(problem=problem, told=False):
        log.error("The audit log does not verify. %s", problem)


def alarm_is_new() -> bool:
    return bool(rows.execute("SELECT 1 FROM audit_verdict WHERE NOT told"))


def _last_waiting() -> int | None:
    last: int | None = rows.execute(WAITING)[0][0]
    return last


def _lock_head(*, wait: bool) -> Head | None:
    heads = Head.objects.select_for_update(skip_locked=not wait)
    if head := heads.first():
        return head
    if not Head.objects.exists():
        Head.objects.bulk_create([tree.empty_head()], ignore_conflicts=True)
    return heads.first()


def _append(frontier: Frontier, leaves: list[tuple[str, bytes]]) -> None:
    nodes: dict[merkle.Subtree, bytes] = {}
    for batch in batched(leaves, LARGEST_BATCH, strict=False):
        (ids, hashes), start = zip(*batch, strict=True), frontier.size
        stored = [start, "{" + ",".join(ids) + "}", b"".join(hashes), keys.tags(start, hashes)]
        rows.execute(STORE, [*stored, tree.moment(min(ids)), tree.moment(max(ids))])
        nodes |= frontier.extend(hashes, tree.LOWEST_STORED)
    # A node that is there already was planted. Verifying finds it, and it must not stop the sealing.
    Node.objects.bulk_create(
        [Node(level=level, index=index, hash=node) for (level, index), node in nodes.items()], ignore_conflicts=True
    )


def _sign(head: Head, frontier: Frontier) -> None:
    head.frontier, head.signed_at = b"".join(frontier.hashes), clock.now()
    head.note = Checkpoint.signed(keys.signer(head.generation), frontier.size, frontier.root()).note
    head.save(force_update=True)


def save_checkpoint() -> None:
    """Save the checkpoint to a file after the commit. One saved before a rollback would look like lost entries."""
    transaction.on_commit(_keep_or_alarm)


def _keep_or_alarm() -> None:
    try:
        checkpoint_files.keep_latest()
    except Tampered as problem:
        raise_alarm(str(problem))
