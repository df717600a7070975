"""Verifying the log: all at once, or a slice at a time. Each check raises Tampered at the first fault."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import batched
from uuid import UUID

from django.db import connection

from opsconsole.store import clock

from .. import checkpoint_files, keys, merkle, sealing, tree
from ..merkle import Frontier
from ..models import Entry, Pending, Verdict
from ..signed_notes import BadNote, Checkpoint
from ..tree import Tampered
from .entry_checks import BY_ID, COLUMNS, ENTRY, LEAF, Checker

AT_ONCE = 4096
SLICE = 20_480  # well under a second of a worker's time
REST = timedelta(minutes=5)  # between passes
FIRST_ID, LAST_ID = UUID(int=0), UUID(int=2**128 - 1)

SEALED = f"""
SELECT {COLUMNS} FROM (
    SELECT id FROM audit_batch, unnest(entries) WITH ORDINALITY sealed (id, place)
    WHERE {tree.BATCHES_BETWEEN} AND start + place > %(start)s AND start + place <= %(end)s ORDER BY start, place
) listed {ENTRY}
"""
STORED_SIZE = "SELECT coalesce((SELECT start + cardinality(entries) FROM audit_batch ORDER BY start DESC LIMIT 1), 0)"
# Each entry is sealed or queued, exactly once. One statement, so that the sealer cannot move an entry meanwhile.
UNACCOUNTED = """
SELECT id, sum(listed) FROM (
    SELECT id, -1 AS listed FROM audit_entry
    UNION ALL SELECT unnest(entries), 1 FROM audit_pending
    UNION ALL SELECT unnest(entries), 1 FROM audit_batch
    WHERE int8range(earliest, latest, '[]') && int8range(%(earliest)s, %(latest)s, '[]')
) mentions WHERE id BETWEEN %(first)s AND %(last)s GROUP BY id HAVING sum(listed) <> 0 ORDER BY id::text LIMIT 1
"""
AFTER_A_GAP = """
WITH found AS MATERIALIZED (
    SELECT id, operation, position FROM audit_entry later WHERE id BETWEEN %(first)s AND %(last)s AND position > 1
    AND NOT EXISTS (SELECT FROM audit_entry WHERE operation = later.operation AND position = later.position - 1)
)
SELECT * FROM found ORDER BY id LIMIT 1
"""


def verify(notes: Mapping[str, str] | None = None) -> Checkpoint:
    """Check everything, also against these checkpoints by their names, and keep the result for the console."""
    before, kept, checker = verdict(), checkpoint_files.kept(), Checker()
    try:
        with ThreadPoolExecutor(1) as beside:
            accounted_for = beside.submit(_check_all_ids)  # PostgreSQL's work alone, so it takes another core
            latest = _signed(checker, None)
            _check_leaves(checker, 0, latest.size, latest)
            _check_copies(kept | dict(notes or {}), latest)
            _check_queue(checker)
            accounted_for.result()
    except Tampered as problem:
        sealing.raise_alarm(str(problem))
        raise
    _record_pass(before, latest.size)
    return latest


def verify_slice() -> None:
    """The background check: all checkpoints, and the next slice of a pass over the whole log."""
    before, kept, checker = verdict(), checkpoint_files.kept(), Checker()
    try:
        latest = _signed(checker, SLICE)
        _check_copies(kept, latest)
        if refused := Pending.objects.filter(refused=True).order_by("id").first():
            raise Tampered(sealing.REFUSED.format(refused.entries[0]))
        if before.goal is not None or _rested(before):
            _go_on(checker, before, latest)
    except Tampered as problem:
        sealing.raise_alarm(str(problem))


def verdict() -> Verdict:
    return Verdict.objects.get_or_create(id=True)[0]


def _rested(before: Verdict) -> bool:
    now = clock.now()
    return not any(at and now - REST < at <= now for at in (before.passed_at, before.failed_at))


def _go_on(checker: Checker, before: Verdict, latest: Checkpoint) -> None:
    start, first, goal = before.next_leaf, before.next_id, before.goal
    if goal is None or not 0 <= start <= goal <= latest.size:
        start, first, goal = 0, FIRST_ID, latest.size
    end = min(start + SLICE, goal)
    _check_leaves(checker, start, end, latest)
    ids = Entry.objects.order_by("id").values_list("id", flat=True)
    if first:
        following = ids.filter(id__gte=first)[SLICE:].first()
        _check_ids(checker, first, following or LAST_ID)
        first = following
    if first and end == goal:  # the next pass has what was written meanwhile, but would never reach an id of the future
        _check_ids(checker, ids.reverse()[SLICE:].first() or first, LAST_ID)
    if end < goal:
        Verdict.objects.filter(failed_at=before.failed_at).update(next_leaf=end, next_id=first, goal=goal)
    else:
        _record_pass(before, goal)


def _record_pass(before: Verdict, size: int) -> None:
    """Record that verification passed, unless an alarm was raised meanwhile."""
    unchanged = Verdict.objects.filter(failed_at=before.failed_at)
    unchanged.update(passed_at=clock.now(), passed_size=size, problem="", goal=None)


def _signed(checker: Checker, most_leaves: int | None) -> Checkpoint:
    try:
        stored = tree.query(STORED_SIZE)[0][0]
        latest = tree.latest()
        if stored > latest.size:
            raise Tampered(f"The stored tree goes on beyond its checkpoint, at leaf {latest.size}.")
    except Tampered:
        _check_leaves(checker, 0, min(stored, most_leaves or stored), None)  # to name an entry, if one is at fault
        raise
    return latest


def _check_leaves(checker: Checker, start: int, end: int, latest: Checkpoint | None) -> None:
    frontier = Frontier(start, tree.hashes_over(0, start))
    for first in range(start, end, AT_ONCE):
        last = min(first + AT_ONCE, end)
        rows = tree.query(SEALED, {"start": first, "end": last})
        hashes = [merkle.leaf_hash(row[LEAF] or b"") for row in rows]
        faults = list(checker.faults(rows))
        if any(faults) or not _in_place(first, hashes):
            for index, (row, fault, leaf) in enumerate(zip(rows, faults, hashes, strict=True), first):
                if fault or not _in_place(index, [leaf]):
                    raise Tampered(f"Entry {row[0]}, at leaf {index}, {fault or 'is not what was sealed there'}.")
        if len(rows) != last - first:
            raise Tampered(f"The entries from leaf {min(first + len(rows), last)} on were removed.")
        completed = frontier.extend(hashes, tree.LOWEST_STORED)
        if tree.subtree_hashes(completed) != completed:
            raise Tampered(f"A stored node over the leaves {first} to {last - 1} was changed.")
    if latest and not tree.leads_to(frontier, latest):
        raise Tampered(f"The stored tree, from leaf {start} on, is not the one that was signed.")


def _in_place(start: int, hashes: list[bytes]) -> bool:
    end = start + len(hashes)
    try:
        stored, tags = tree.hashes_between(start, end), tree.tags_between(start, end)
    except Tampered:
        return False
    return stored == hashes and b"".join(tags) == keys.tags(start, hashes)


def _check_copies(notes: Mapping[str, str], latest: Checkpoint) -> None:
    for name, note in notes.items():
        try:
            copy = Checkpoint.opened(note, tree.verifiers())
        except BadNote as error:
            raise Tampered(f"The checkpoint in {name} is not one of this log's. {error}") from None
        if copy.size > latest.size:
            raise Tampered(
                f"The entries from leaf {latest.size} on were removed: the checkpoint in {name} has {copy.size}."
            )
        if not tree.extends(latest, copy):
            raise Tampered(f"The first {copy.size} entries are not those of the checkpoint in {name}.")


def _check_queue(checker: Checker) -> None:
    for pending in batched(Pending.objects.order_by("id").iterator(), 256, strict=False):
        for ids in batched((id for each in pending for id in each.entries), AT_ONCE, strict=False):
            _check_unsealed(checker, list(ids))
        if refused := [each for each in pending if each.refused]:
            raise Tampered(sealing.REFUSED.format(refused[0].entries[0]))


def _check_unsealed(checker: Checker, ids: list[UUID]) -> None:
    for id, fault in zip(ids, checker.faults(tree.query(BY_ID, [ids])), strict=True):
        if fault:
            raise Tampered(f"Entry {id}, which is not sealed, {fault}.")


def _check_all_ids() -> None:
    try:
        _check_ids(Checker(), FIRST_ID, LAST_ID)
    finally:
        connection.close()


def _check_ids(checker: Checker, first: UUID, last: UUID) -> None:
    window = {"first": first, "last": last, "earliest": tree.moment(first), "latest": tree.moment(last)}
    for id, surplus in tree.query(UNACCOUNTED, window):
        _check_unsealed(checker, [id])
        fault = "is in the log twice" if surplus > 0 else "is neither sealed nor queued"
        raise Tampered(f"Entry {id} {fault}.")
    for id, operation, position in tree.query(AFTER_A_GAP, window):
        raise Tampered(f"Entry {id} follows a gap: position {position - 1} of operation {operation} was removed.")
