"""What the environment says, and the one secret that every key is derived from."""

import functools
import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs
import tzlocal
from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="OPSCONSOLE_", env_ignore_empty=True, hide_input_in_errors=True)

    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("opsconsole"))
    database_url: str = Field("", validation_alias="DATABASE_URL")
    redis_url: str = Field("", validation_alias="REDIS_URL")
    email_url: str = Field("", validation_alias="EMAIL_URL", pattern=r"^((smtp|smtp\+tls|smtps)://.+)?$")
    email_from: str = Field("opsconsole@localhost", validation_alias="EMAIL_FROM")
    public_url: str = Field("http://127.0.0.1:8000", pattern=r"^https?://[^/]+/?$")
    time_zone: str = Field(default_factory=lambda: tzlocal.get_localzone_name() or "UTC")
    language: str = Field("en", pattern="^(en|tr)$")  # of mail to a group, and to users who have chosen none
    secret: SecretStr | None = Field(None, min_length=32)
    checkpoint_destination: str = ""  # the name of the destination that audit checkpoints are posted to
    packs: str = "opsconsole.legalops"  # Django apps, comma-separated
    web_processes: int = Field(max(1, min((os.process_cpu_count() or 1) // 2, 4)), ge=1)  # fewer make larger batches


@functools.cache
def key(purpose: str) -> bytes:
    config = Config()
    secret = config.secret.get_secret_value() if config.secret else stored_secret(config.home / "keys" / "secret")
    return hmac.digest(secret.encode(), purpose.encode(), "sha256")


def stored_secret(path: Path) -> str:
    """The secret in this file, which is made on first use and readable by its owner alone."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(32))
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):  # a link appears whole, and of two racing processes one wins
                os.link(draft.name, path)
    return path.read_text().strip()
