"""C2SP signed notes with Ed25519 keys, and the checkpoints that they carry. Needs no database."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

ED25519 = b"\1"
LONGEST_NOTE = 16_384

_KEY = re.compile(r"([^\s+]+)\+([0-9a-f]{8})\+([A-Za-z0-9+/]{44})")
_SIGNATURE = re.compile(r"— ([^\s+]+) ([A-Za-z0-9+/]{6,}={0,2})")
_CHECKPOINT = re.compile(r"([^\n]+)\n(0|[1-9][0-9]{0,17})\n([A-Za-z0-9+/]{43}=)\n(?:[^\n]+\n)*")
_FORBIDDEN = re.compile(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]")


class BadNote(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class Verifier:
    name: str
    public: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        if match := _KEY.fullmatch(text := text.strip()):
            verifier = cls(match[1], b64decode(match[3])[1:])
            if text.isprintable() and str(verifier) == text:
                return verifier
        raise BadNote("This is not an Ed25519 verifier key, which reads NAME+ID+KEY.")

    @property
    def id(self) -> bytes:
        return sha256(f"{self.name}\n".encode() + ED25519 + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{b64encode(ED25519 + self.public).decode()}"


class Signer:
    def __init__(self, name: str, seed: bytes) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(seed)
        self.verifier = Verifier(name, self._key.public_key().public_bytes_raw())

    def sign(self, text: str) -> str:
        signature = b64encode(self.verifier.id + self._key.sign(text.encode())).decode()
        return f"{text}\n— {self.verifier.name} {signature}\n"


def signed_text(note: str, verifiers: Iterable[Verifier]) -> str:
    """The text of a note that one of these keys has signed. Other keys' signatures, as of witnesses, are ignored."""
    text, blank, signatures = note.rpartition("\n\n")
    if len(note) > LONGEST_NOTE or not blank or not signatures.endswith("\n") or _FORBIDDEN.search(note):
        raise BadNote("This is not a signed note.")
    text += "\n"
    known, signed = {(verifier.name, verifier.id): verifier for verifier in verifiers}, False
    for line in signatures[:-1].split("\n"):
        name, signature = _signature(line)
        if verifier := known.get((name, signature[:4])):
            try:
                Ed25519PublicKey.from_public_bytes(verifier.public).verify(signature[4:], text.encode())
            except InvalidSignature:
                raise BadNote("The note's signature is wrong.") from None
            signed = True
    if not signed:
        raise BadNote("The note is not signed by a known key.")
    return text


def _signature(line: str) -> tuple[str, bytes]:
    if match := _SIGNATURE.fullmatch(line):
        with suppress(ValueError):
            return match[1], b64decode(match[2], validate=True)
    raise BadNote("The note has a line that is not a signature.")


@dataclass(frozen=True, slots=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes
    note: str

    @classmethod
    def signed(cls, signer: Signer, size: int, root: bytes) -> Self:
        origin = signer.verifier.name
        return cls(origin, size, root, signer.sign(f"{origin}\n{size}\n{b64encode(root).decode()}\n"))

    @classmethod
    def opened(cls, note: str, verifiers: Iterable[Verifier]) -> Self:
        """The checkpoint in a note. Raises BadNote unless one of the keys has signed it."""
        if not (match := _CHECKPOINT.fullmatch(signed_text(note, verifiers))):
            raise BadNote("The note is not a checkpoint.")
        return cls(match[1], int(match[2]), b64decode(match[3]), note)
