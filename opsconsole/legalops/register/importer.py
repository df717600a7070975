"""Storing a register that has been read: all of it or none, and safe to repeat."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import batched

import msgspec

from audit.entries import Actor, record
from opsconsole.people.languages import calendar_day, translated
from opsconsole.phrases import Text, phrase, sentences
from opsconsole.store import clock
from opsconsole.store.change import Change
from opsconsole.store.rows import execute, insert, new, write
from opsconsole.tools import Json

from ..deadlines.compute import Status, deadline
from ..models import Clause, Contract, Revision
from . import clause_check, corrections, history
from .matching import Groups, match
from .numbers import numbered
from .report import ImportReport as ImportReport, ReportRow, describe
from .rows import ENDLESS, Progress, Reading, Readings, one_line
from .table import Skipped

BATCH = 1000
COLUMNS = [each.attname for each in Contract._meta.concrete_fields if not each.primary_key]
EMPTY = {each.name: each.get_default() for each in Contract._meta.concrete_fields}


def take_turn() -> None:
    """Wait for other imports. They run one at a time, since a new contract has no row to lock."""
    execute("SELECT pg_advisory_xact_lock(hashtext('legalops.import'))")


def hold_off() -> bool:
    """Keep imports waiting until this transaction ends. False if one is running."""
    return bool(execute("SELECT pg_try_advisory_xact_lock_shared(hashtext('legalops.import'))")[0][0])


def import_contracts(
    actor: Actor,
    readings: Mapping[str, Reading],
    source: Json,
    *,
    group: str = "",
    within: Collection[int] | None = None,
    no_renewals: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> ImportReport:
    """`source` says in the audit log where the rows came from. A dry run writes nothing, and waits for nothing.

    `group` is for new contracts whose rows name none, and `within` has the only groups that may be touched.
    `no_renewals` is a person's word that the contracts of a file with no renewal column end by themselves.
    `progress` is called inside the transaction, so what it writes to the database shows only at the end.
    """
    report, done = ImportReport(), 0
    with Change() as change:
        if not dry_run:
            take_turn()
        groups = Groups(dry_run=dry_run)
        for rows in batched(readings.values(), BATCH, strict=False):
            matched = list(match(rows, groups, group, within))
            batch = [each for each in matched if isinstance(each, Reading)]
            reviews = corrections.reviews_of(batch)
            kept = tuple(corrections.respecting(each, reviews.get(each.values["number"])) for each in batch)
            changes = store(kept, groups.ids, report, no_renewals=no_renewals, dry_run=dry_run)
            if not dry_run:
                if changes:
                    record(change, actor, "contracts.changed", details=changes)
                    history.keep(change, actor, Revision.Way.IMPORT, changes)
                corrections.queue(batch, reviews, report.needs_review)
            report.rows += _report_rows(batch, kept, changes, groups, report)
            report.rows += [_skipped(each) for each in matched if isinstance(each, Skipped)]
            if progress:
                progress(done := done + len(rows), len(readings))
        if isinstance(readings, Readings):
            report.rows += map(_skipped, readings.skipped)
            report.rows += [ReportRow(line, number, "repeated") for line, number in readings.repeats]
        report.rows.sort()
        report.new_groups = groups.new
        if not dry_run:
            record(change, actor, "contracts.imported", details=source | report.counts)
    return report


def _report_rows(
    batch: Sequence[Reading], kept: Sequence[Reading], changes: Json, groups: Groups, report: ImportReport
) -> Iterator[ReportRow]:
    created, updated = set(changes.get("created", ())), changes.get("updated", {})
    for reading, used in zip(batch, kept, strict=True):
        number = reading.values["number"]
        outcome = "created" if number in created else "updated" if number in updated else "unchanged"
        changed, cleared, moved = describe(updated[number], groups.names) if number in updated else ("", "", "")
        notes = [reading.note, used.unread.get("notice_email", "")]
        if number in report.archived:
            notes.append(phrase("The contract was archived or discarded, and stays so."))
        note = translated(sentences(*notes)) if any(notes) else ""
        yield ReportRow(
            reading.line, number, outcome, report.needs_review.get(number, ""), changed, cleared, moved, note
        )


def _skipped(row: Skipped) -> ReportRow:
    return ReportRow(row.line, one_line(row.text[:200]), "skipped", note=translated(row.why))


def store(
    batch: tuple[Reading, ...],
    groups: dict[str, int],
    report: ImportReport,
    *,
    no_renewals: bool = False,
    dry_run: bool = False,
) -> Json:
    """Write what differs, and return it for the audit log."""
    numbers = [reading.values["number"] for reading in batch]
    found = numbered(numbers).order_by("pk")
    stored = {contract.number: contract for contract in (found if dry_run else found.select_for_update(no_key=True))}
    clauses = Clause.objects.filter(position=Clause.FROM_REGISTER)
    texts = dict(clauses.filter(contract__in=stored.values()).values_list("contract", "text"))
    created: list[Contract] = []
    updated, new_texts, today, day = {}, [], clock.today(), calendar_day()
    for number, reading in zip(numbers, batch, strict=True):
        contract = stored.get(number) or new(Contract, number=number, renewal_unknown=reading.line > 0)
        differences = update(contract, reading, groups, no_renewals=no_renewals)
        if "clause" in reading.values and (text := reading.values["clause"]) != texts.get(contract.pk):
            differences["clause"] = [texts.get(contract.pk), text]
            new_texts.append((contract, text))
        if reading.line:
            clause_check.recheck(contract, reading.values.get("clause", texts.get(contract.pk)), differences, day)
        if contract.pk is None:
            created.append(contract)
        elif differences:
            if "unread" in differences:
                differences["unread"] = [_in_words(unread) for unread in differences["unread"]]
            updated[number] = differences
        if (dates := deadline(contract.terms, today)).status is Status.NEEDS_REVIEW:
            report.needs_review[number] = translated(dates.why)
        report.without_group += contract.group_id is None
        if contract.archived_at:
            report.archived.add(number)

    if not dry_run:
        clauses.filter(contract__in=[contract.pk for contract, _ in new_texts if contract.pk in texts]).delete()
        insert(Contract, created)
        if changed := {stored[number].pk: stored[number] for number in updated}:
            write({}, {Contract: changed}, {Contract: COLUMNS}, {})
        insert(Clause, [new(Clause, contract_id=contract.pk, text=text) for contract, text in new_texts if text])
    report.created += len(created)
    report.updated += len(updated)
    report.unchanged += len(stored) - len(updated)
    return {"created": [contract.number for contract in created], "updated": updated} if created or updated else {}


def update(contract: Contract, reading: Reading, groups: dict[str, int], *, no_renewals: bool = False) -> Json:
    """Set the fields that the register has a column for, and return [before, after] for those that changed."""
    given = ((name, value) for name, value in reading.values.items() if name not in ("group", "clause"))
    values = {name: EMPTY[name] if value is None else value for name, value in given}
    if "group" in reading.values:
        values["group_id"] = groups.get(reading.values["group"])
    if "end_date" in values:
        values["open_ended"] = values["end_date"] == ENDLESS
        values["end_date"] = None if values["open_ended"] else values["end_date"]
    if no_renewals or "renewal_term" in values:
        values["renewal_unknown"] = False
    settled = clause_check.settled_by(reading) if contract.unread else set()
    values["unread"] = {name: why for name, why in contract.unread.items() if name not in settled}
    values["unread"] |= msgspec.to_builtins(reading.unread)
    differences = {name: [old, now] for name, now in values.items() if (old := getattr(contract, name)) != now}
    for name, (_, now) in differences.items():
        setattr(contract, name, now)
    return differences


def _in_words(unread: Json) -> list[str]:
    return [translated(why) for why in msgspec.convert(unread, dict[str, Text]).values()]
