"""Making a restored database safe to run: the journal is replayed, and recovery begins."""

from contextlib import suppress
from pathlib import Path
from uuid import UUID

import msgspec
from django.contrib.sessions.models import Session
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader

from audit import copies, sealing
from audit.entries import COMMAND_LINE, record
from opsconsole.launcher import LaunchError
from opsconsole.operations import agents, recovering
from opsconsole.operations.models import Restore, Token
from opsconsole.people.models import User
from opsconsole.store import clock
from opsconsole.store.change import Change

from . import access, erasing, journal, preserving
from .archive import Manifest
from .copies import loose
from .models import Erasure
from .scopes import Scope


def check_version(manifest: Manifest) -> None:
    for app, name in sorted(set(manifest.migrations) - set(MigrationLoader(None).disk_migrations)):
        raise LaunchError(f"This backup needs a newer version, or another pack: {app} has no migration {name} here.")


def find_journal(manifest: Manifest, given: Path | None) -> Path:
    places = [given, given.resolve().parent] if given else [Path(manifest.journal), journal.Place().journal]
    found = [each for each in map(journal.directory, places) if (each / "checkpoint").is_file()]
    if not found:
        raise LaunchError(
            f"This backup's journal is not in {places[0]}, so what was erased or revoked since would come back. "
            "Name its place with --journal DIRECTORY. If it is lost, use --without-journal, which revokes every token."
        )
    return max(found, key=lambda each: (each / "checkpoint").stat().st_mtime)


def pass_over_ids() -> None:
    """The journal names what was erased by id, so the id of a forgotten row must never be given to another."""
    with connection.cursor() as cursor:
        cursor.execute(
            """SELECT setval(ids, greatest(nextval(ids), extract(epoch FROM now())::bigint))
               FROM unnest(%s::text[]) tables, pg_get_serial_sequence(tables, 'id') ids""",
            [[User._meta.db_table, *(each.model._meta.db_table for each in loose)]],
        )


def begin_recovery(manifest: Manifest, found: Path | None) -> tuple[int, int, int]:
    """Returns how many operations are in doubt, and how many erasures and revocations were replayed."""
    last = _snapshot(manifest, found) if found else None
    continued = sealing.checkpoint().note
    left_behind = _left_behind(manifest, found, continued)
    with transaction.atomic():  # so that the journal is written to only once all of it has been read
        Session.objects.all().delete()  # some were signed out since
        restore = Restore.objects.create(
            backed_up_at=manifest.taken_at,
            restored_at=clock.now(),
            with_journal=bool(found),
            revocations=_revoke(found, last),
            erasures=_erase(found) if found else 0,
        )
        if last:
            preserving.reinstate(last.holds, last.periods)
        doubted = recovering.doubt_open(COMMAND_LINE, manifest.taken_at)
        with Change() as change:
            details = {
                "backed_up_at": manifest.taken_at,
                "continues": continued,
                "left_behind": left_behind,
                "journal": bool(found),
                "erasures": restore.erasures,
                "revocations": restore.revocations,
                "in_doubt": doubted,
            }
            record(change, COMMAND_LINE, "recovery.started", details=details)
    sealing.checkpoint()
    journal.keep()
    return doubted, restore.erasures, restore.revocations


def _left_behind(manifest: Manifest, found: Path | None, continued: str) -> str:
    """The furthest that the log is known to have come. A note's second line is its size."""
    notes = [(0, continued)]
    for path in (Path(manifest.home, "checkpoints", copies.LATEST), *([found / "checkpoint"] if found else [])):
        with suppress(OSError, ValueError, IndexError):  # the old home may be gone, or hold another log by now
            note = copies.read(path)
            origin, size = note.splitlines()[:2]
            if continued.startswith(f"{origin}\n"):
                notes.append((int(size), note))
    return max(notes)[1]


def _revoke(found: Path | None, last: journal.Snapshot | None) -> int:
    revoked = journal.names_in(found / "revoked") if found else set()
    tokens = [each for each in Token.objects.filter(revoked_at=None) if not found or journal.name_of(each) in revoked]
    for token in tokens:
        agents.revoke_token(token, COMMAND_LINE)
    with Change() as change:
        return len(tokens) + access.take_back(change, last.holders if last else {})


def _snapshot(manifest: Manifest, found: Path) -> journal.Snapshot:
    if not (last := journal.snapshot(found)):
        raise _damaged(found / "snapshot")
    if last.at < manifest.taken_at:  # it would put older passwords in the place of the backup's
        raise LaunchError(f"The journal in {found} is older than this backup. Use a later copy, or --without-journal.")
    return last


def _damaged(path: Path) -> LaunchError:
    return LaunchError(f"The journal's file {path} is damaged. Use another copy of the journal.")


def _erase(found: Path) -> int:
    done = {str(id) for id in Erasure.objects.values_list("id", flat=True)}
    missed = sorted(each for each in (found / "erasures").glob("[!.]*") if each.name not in done)
    for path in missed:
        try:
            id, scope = UUID(path.name), msgspec.json.decode(path.read_bytes(), type=Scope)
        except (ValueError, msgspec.DecodeError):
            raise _damaged(path) from None
        with Change() as change:
            recovering.end_erased(change, COMMAND_LINE, scope.operations)
        with Change() as change:
            erasing.erase(change, COMMAND_LINE, scope, id=id)
    return len(missed)
