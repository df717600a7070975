"""Whether stored entries are as they were written: the MAC, the searchable columns and the details."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from hashlib import sha256
from typing import Any
from uuid import UUID

import msgspec

from .. import entries, tree

ERASED = "audit.erased"

# Ids are read as text, as in the leaf. An impossible time, or a salt that overlaps the details, is read as NULL.
COLUMNS = """
listed.id::text, CASE WHEN at BETWEEN '1970-01-01' AND '9999-01-01' THEN at END, transaction::text, operation::text,
position, action, outcome, actor, agent, convert_to(leaf, 'UTF8'), mac,
CASE WHEN octet_length(salt) = 32 THEN convert_to(salt || details, 'UTF8') END, details IS NULL AND salt IS NULL
"""
LEAF = 9  # the index of the leaf in COLUMNS
ENTRY = "LEFT JOIN LATERAL (SELECT * FROM audit_entry WHERE id = listed.id OFFSET 0) entry ON true"
BY_ID = f"SELECT {COLUMNS} FROM unnest(%s::uuid[]) listed (id) {ENTRY}"

type Row = tuple[Any, ...]


class Leaf(msgspec.Struct, gc=False):
    id: str
    at: datetime
    transaction: str
    operation: str | None
    position: int | None
    action: str
    outcome: str
    actor: str
    agent: int | None
    details: str


class ErasureDetails(msgspec.Struct):
    entries: list[UUID] = []


class Checker:
    def __init__(self) -> None:
        self._erasures: set[UUID] = set()
        self._erased: dict[bytes, bytearray] = defaultdict(bytearray)  # a set of ids would take eight times the memory

    def faults(self, rows: Iterable[Row]) -> Iterator[str | None]:
        """For each row of COLUMNS, what is wrong with it."""
        mac_of, decode, values = entries.authenticator(), msgspec.json.Decoder(Leaf).decode, msgspec.structs.astuple
        for row in rows:
            leaf, mac, salted, erased = row[LEAF:]
            if leaf is None:
                yield "was removed"
            elif mac_of(leaf) != mac:
                yield "was forged or changed: its MAC is wrong"
            elif (written := values(decode(leaf)))[:LEAF] != row[:LEAF]:
                name = next(name for name, a, b in zip(Leaf.__struct_fields__, written, row, strict=False) if a != b)
                yield f"was changed: its column {name} differs from what was written"
            elif erased:
                lawful = row[5] != ERASED and self._was_erased(UUID(row[0]).bytes)
                yield None if lawful else "lost its details, and no erasure names it"
            elif salted is None or sha256(salted).hexdigest() != written[LEAF]:
                yield "was changed: its details differ from what was written"
            else:
                yield None

    def _was_erased(self, id: bytes) -> bool:
        if id not in self._erased[id[-2:]]:
            self._read_erasures()  # one may have committed since the last look
        return id in self._erased[id[-2:]]

    def _read_erasures(self) -> None:
        for (erasure,) in tree.query(f"SELECT id FROM audit_entry WHERE action = '{ERASED}'"):
            if erasure not in self._erasures:
                self._erasures.add(erasure)
                [row] = tree.query(BY_ID, [[erasure]])
                if not next(self.faults([row])):
                    for id in msgspec.json.decode(row[LEAF + 2][32:], type=ErasureDetails).entries:
                        self._erased[id.bytes[-2:]] += id.bytes
