"""A mypy plugin that only sets a secret. django-stubs loads the settings, which would create a home to keep one."""

import os
import secrets

from mypy.plugin import Plugin


def plugin(version: str) -> type[Plugin]:
    os.environ["OPSCONSOLE_SECRET"] = secrets.token_urlsafe(32)
    return Plugin
