"""The log's keys. All come from the installation's secret, so every machine has them and the database has none."""

import functools
from collections.abc import Iterable
from hashlib import blake2b

from opsconsole import config

from .signed_notes import Signer, Verifier

TAG_BYTES = 8  # guesses cannot be tried without the key, and the signed root stands behind every tag


@functools.cache
def signer(generation: int) -> Signer:
    return Signer(f"opsconsole/{config.key('audit-origin').hex()[:16]}", config.key(f"audit-signing-{generation}"))


def verifiers(generation: int) -> list[Verifier]:
    """This generation's key and all before it, newest first."""
    return [signer(each).verifier for each in range(generation, 0, -1)]


def tags(start: int, hashes: Iterable[bytes]) -> bytes:
    """A keyed tag for each leaf and its index, so that verifying can say which leaf was moved."""
    fresh, made = blake2b(key=config.key("audit-place"), digest_size=TAG_BYTES).copy, []
    for index, leaf in enumerate(hashes, start):
        tag = fresh()
        tag.update(index.to_bytes(8) + leaf)
        made.append(tag.digest())
    return b"".join(made)
