from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from audit import copies, sealing, tree, verifying
from audit.entries import COMMAND_LINE
from audit.notes import BadNote, Checkpoint
from audit.tree import Tampered


class Command(BaseCommand):
    help = "Seal and verify the audit log."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("checkpoint", help="seal what is pending and print the signed checkpoint")
        key = actions.add_parser("key", help="print the verifier key").add_mutually_exclusive_group()
        key.add_argument("--all", action="store_true", help="print the earlier keys too, newest first")
        key.add_argument("--rotate", action="store_true", help="sign with a new key from now on, and print it")
        verify = actions.add_parser("verify", help="check the log, and name the first bad entry")
        verify.add_argument("--checkpoint", type=Path, metavar="FILE", help="a checkpoint that was kept elsewhere")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        try:
            getattr(self, action)(options)
        except Tampered as problem:
            raise CommandError(f"The audit log does not verify. {problem}") from None

    def checkpoint(self, options: dict[str, Any]) -> None:
        self.stdout.write(sealing.checkpoint().note)

    def key(self, options: dict[str, Any]) -> None:
        if options["rotate"]:
            sealing.rotate_key(COMMAND_LINE)
        for verifier in tree.verifiers()[: None if options["all"] else 1]:
            self.stdout.write(str(verifier))

    def verify(self, options: dict[str, Any]) -> None:
        path = options["checkpoint"]
        latest = verifying.verify({str(path): _note_in(path)} if path else {})
        self.stdout.write(f"The audit log verifies: {latest.size} sealed entries.")


def _note_in(path: Path) -> str:
    """A wrong file is the caller's mistake, and no reason to alert admins."""
    try:
        note = copies.read(path)
        Checkpoint.opened(note, tree.verifiers())
    except OSError as error:
        raise CommandError(f"Cannot read {path}: {error.strerror}.") from None
    except BadNote as error:
        raise CommandError(f"{path} holds no checkpoint of this log. {error}") from None
    except Tampered:
        pass  # the database is at fault, and verifying will say where
    return note
