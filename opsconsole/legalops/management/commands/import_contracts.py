import gc
from argparse import ArgumentTypeError
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from audit.entries import COMMAND_LINE
from opsconsole.legalops.models import current_settings
from opsconsole.legalops.register.dates import Order
from opsconsole.legalops.register.headers import FIELDS, key
from opsconsole.legalops.register.importer import import_contracts
from opsconsole.legalops.register.report import ImportReport
from opsconsole.legalops.register.rows import LENGTHS, Progress, Readings, read_contracts
from opsconsole.legalops.register.table import Table, read_table
from opsconsole.legalops.text import tidy
from opsconsole.tools import Refusal

PROGRESS_EVERY = 10_000


class Command(BaseCommand):
    help = "Import a contract register from a CSV or XLSX file: all of it or none. Importing it again changes nothing."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--date-order", type=Order, choices=list(Order), help="how to read 03/04/2027")
        parser.add_argument(
            "--map",
            type=field_and_column,
            action="append",
            default=[],
            metavar="FIELD=COLUMN",
            help=f"the column that holds one of: {', '.join(FIELDS)}; FIELD= leaves a field out",
        )
        parser.add_argument("--sheet", default="", help="which sheet of a workbook, if several hold contracts")
        parser.add_argument("--group", type=group_name, default="", help="the group of new contracts that name none")
        parser.add_argument("--encoding", type=encoding, help="a CSV file's encoding, such as cp1254; else detected")
        parser.add_argument(
            "--no-renewals", action="store_true", help="the file has no renewal column because its contracts just end"
        )
        parser.add_argument("--dry-run", action="store_true", help="report what would happen, and store nothing")

    def handle(self, *, file: Path, date_order: Order | None, group: str, dry_run: bool, **options: Any) -> None:
        mapping = dict(options["map"])
        if len(mapping) < len(options["map"]):
            raise CommandError("--map names one field twice.")
        gc.set_threshold(50_000)  # the collector need not walk a batch's objects, which are freed when it ends
        try:
            table = read_table(file, mapping, options["sheet"], options["encoding"])
            readings = read_contracts(table, date_order, self.progress("Read"))
        except Refusal as refusal:
            raise CommandError(refusal.detail) from None
        if not readings:
            skipped = [f"Line {row.line} is skipped: {row.why}" for row in readings.skipped[:10]]
            raise CommandError("\n".join(["The file has a header but no contracts.", *skipped]))
        source = {"file": file.name, "sha256": table.sha256, "map": mapping}
        source |= {"sheet": table.sheet} if table.sheet else {}
        table = replace(table, text=b"")  # frees the file's bytes, a tenth of an import's memory
        report = import_contracts(
            COMMAND_LINE,
            readings,
            source,
            group=group,
            no_renewals=options["no_renewals"],
            dry_run=dry_run,
            progress=self.progress("Checked" if dry_run else "Stored"),
        )
        for line in describe(table, readings, report, options["no_renewals"]):
            self.stdout.write(line)
        if dry_run:
            self.stdout.write("This was a dry run: nothing was stored.")

    def progress(self, verb: str) -> Progress:
        def show(done: int, total: int) -> None:
            if done % PROGRESS_EVERY == 0:
                self.stderr.write(f"{verb} {done:,} of {total:,}", style_func=str)

        return show


def describe(table: Table, readings: Readings, report: ImportReport, no_renewals: bool) -> Iterator[str]:
    for row in report.rows:
        said = {
            "needs review:": row.review,
            "is changed:": row.changed,
            "is cleared of": row.cleared,
            "is moved:": row.moved,
            "is skipped:" if row.outcome == "skipped" else "has a note:": row.note,
        }
        yield from (f"Line {row.line}, {row.number!r} {what} {text}" for what, text in said.items() if text)
    how = f"the sheet {table.sheet!r}" if table.sheet else f"as {table.encoding}"
    names = {field: table.header[place] for field, place in table.columns.items()}
    fields = [field if key(field) == key(name) else f"{field} from {name!r}" for field, name in names.items()]
    yield f"Read {how}, with the fields {', '.join(fields)}."
    if table.other_sheets:
        yield f"Sheets left out (see --sheet): {', '.join(map(repr, table.other_sheets))}."
    if table.unused_columns:
        yield f"Columns left out (see --map): {', '.join(map(repr, table.unused_columns))}."
    if "end_date" in table.columns and "renewal_term" not in table.columns and not no_renewals:
        yield "No column says whether contracts renew, so new ones need review when they end (see --no-renewals)."
    if "calendar" not in table.columns and not current_settings().default_calendar:
        yield "Which holidays apply? Only weekends are closed until you set default_calendar under [legalops]."
    if readings.repeats:
        yield f"Rows that repeat an earlier row's number: {len(readings.repeats)}."
    if report.new_groups:
        yield f"New groups, with no members yet: {', '.join(map(repr, report.new_groups))}."
    if report.without_group:
        yield f"Contracts with no group, which only admins and auditors see (see --group): {report.without_group}."
    yield (
        f"Contracts: {report.created} created, {report.updated} updated, {report.unchanged} unchanged; "
        f"{len(report.needs_review)} of them need review."
    )


def field_and_column(text: str) -> tuple[str, str]:
    field, equals, column = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} is not FIELD=COLUMN")
    return field.strip(), column.strip()


def encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ArgumentTypeError(f"{name!r} is not an encoding") from None
    return "utf-8-sig" if name.lower() in ("utf-8", "utf8") else name


def group_name(text: str) -> str:
    if len(text) > LENGTHS["group"]:
        raise ArgumentTypeError(f"a group's name has at most {LENGTHS['group']} characters")
    return tidy(text)
