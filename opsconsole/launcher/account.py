"""Whom the embedded servers run as: the user, or `nobody` in place of root, whom PostgreSQL refuses."""

import os
import pwd
from pathlib import Path
from typing import Any


def server_account() -> pwd.struct_passwd | None:
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else None


def hand_over(path: Path) -> None:
    if account := server_account():
        os.chown(path, account.pw_uid, account.pw_gid, follow_symlinks=False)


def working_in(directory: Path) -> dict[str, Any]:
    """`subprocess` options for a server's program. It gets none of our environment, which holds secrets."""
    options: dict[str, Any] = {"cwd": directory, "env": {"PATH": os.defpath, "LC_ALL": "C"}, "umask": 0o077}
    if account := server_account():
        options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
    return options


def seen_from_inside(directory: Path) -> Path:
    """The name by which a program that was started with `working_in(directory)` reaches that directory.

    A child enters its directory before it gives up root, and Linux follows /proc/self/cwd without a look at the
    directories above. So the data stays in the home, and the home and its parents stay closed to other users.
    """
    return Path("/proc/self/cwd") if server_account() else directory
