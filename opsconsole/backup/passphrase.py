import sys
from getpass import getpass

from opsconsole.config import Config
from opsconsole.launcher import LaunchError


def ask_passphrase(*, twice: bool = False) -> str:
    if given := Config().backup_passphrase:
        return given.get_secret_value()
    if not (sys.stdin and sys.stdin.isatty()):
        raise LaunchError("The backup needs a passphrase. Set OPSCONSOLE_BACKUP_PASSPHRASE, or run this at a terminal.")
    try:
        typed = getpass("Passphrase of the backup: ")
        if typed and twice and getpass("The same again: ") != typed:
            raise LaunchError("The two passphrases differ. Nothing was written.")
    except EOFError:
        typed = ""
    if not typed:
        raise LaunchError("The passphrase cannot be empty.")
    return typed
