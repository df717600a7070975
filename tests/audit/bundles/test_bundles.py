"""A bundle verifies with only a key, and no longer does once it is changed in any way."""

import io
import json
import os
import random
import subprocess
import sys
import tracemalloc
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import UUID, uuid4

import pytest
from django.core.management import CommandError, call_command
from msgspec import Raw

from audit import entries, merkle, sealing, tree
from audit.bundles import contents, export
from audit.bundles.contents import BadBundle, Shown, Skipped, encode
from audit.entries import COMMAND_LINE
from audit.erase import erase_details
from audit.models import Entry
from audit.signed_notes import Signer
from opsconsole.store.change import Change

pytestmark = pytest.mark.usefixtures("office")

OPERATION = uuid4()
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def note(count=1, **columns):
    with Change() as change:
        details = {"text": "Işık\u2028\n", "amount": 10}
        return [entries.record(change, COMMAND_LINE, "note.made", details=details, **columns) for _ in range(count)]


def erase(entry, *, recorded=True):
    if recorded:
        with Change() as change:
            erase_details(change, COMMAND_LINE, [entry.id])
    else:
        Entry.objects.filter(pk=entry.pk).update(details=None, salt=None)


@pytest.fixture
def chain(office):
    """An operation's four entries, among others."""
    return [(note(3), *note(operation=OPERATION, position=position))[1] for position in range(1, 5)]


def lines_of(chunks):
    return b"".join(chunks).splitlines(keepends=True)


def whole():
    return lines_of(export.of_period(COMMAND_LINE))


def of_operation():
    return lines_of(export.of_operation(COMMAND_LINE, OPERATION))


def verify(lines, keys=None):
    return contents.verify(io.BytesIO(b"".join(lines)), keys or tree.verifiers())


def shown(lines):
    return [line["entry"] for line in map(json.loads, lines) if line["type"] == "entry"]


def place_of(lines, entry):
    return next(at for at, line in enumerate(lines) if entry.leaf.encode() in line)


def hidden(line):
    """The true proof that could stand in for this entry."""
    line = json.loads(line)
    return encode(Skipped(line["index"], line["index"] + 1, [line["hash"]])) + b"\n"


def test_the_whole_log_is_a_readable_entry_a_line_and_its_export_is_the_last(chain):
    lines = whole()
    assert [each["id"] for each in shown(lines)] == [str(each.id) for each in Entry.objects.order_by("id")]
    assert shown(lines)[-1]["action"] == "audit.exported"
    assert json.loads(lines[place_of(lines, chain[0])])["details"] == chain[0].facts
    assert f"all {Entry.objects.count() - 1} entries" in str(verify(lines))


def test_an_operations_bundle_shows_nothing_else_and_its_proofs_stay_small(chain):
    note(2000)
    lines = of_operation()
    assert [each["position"] for each in shown(lines)] == [1, 2, 3, 4, None]
    assert sum(len(json.loads(line).get("hashes", [])) for line in lines) < 30
    assert f"the 4 entries that operation {OPERATION}" in str(verify(lines))


def test_a_period_is_every_leaf_from_its_first_to_its_last(monkeypatch):
    with monkeypatch.context() as patch:
        seconds = [-1, 0, 60, 59, 60, 61]  # one of the period commits after one that is past it
        ids = [UUID(int=(int(NOON.timestamp()) + each) * 1000 << 80 | at) for at, each in enumerate(seconds)]
        patch.setattr(entries, "new_id", iter(ids).__next__)
        made = [note()[0] for _ in seconds]
    lines = lines_of(export.of_period(COMMAND_LINE, NOON, NOON + timedelta(minutes=1)))
    assert [each["id"] for each in shown(lines)[:-1]] == [str(each.id) for each in made[1:4]]
    assert "3 entries" in str(verify(lines))
    assert ": 0 entries" in str(verify(export.of_period(COMMAND_LINE, until=NOON - timedelta(1))))


@pytest.mark.parametrize("exported", [whole, of_operation])
def test_each_kind_of_tampering_is_named(chain, exported):
    lines = exported()
    at, last = place_of(lines, chain[1]), place_of(lines, chain[-1])
    line, read = lines[at], json.loads(lines[at])
    forged = chain[1].leaf.replace('"done"', '"void"').encode()
    rehashed = Shown(read["index"], Raw(forged), Raw(chain[1].details), read["salt"], merkle.leaf_hash(forged).hex())
    blanked = Shown(read["index"], Raw(chain[1].leaf), contents.NULL, None, read["hash"])

    def swap(*others, at=at):
        return [*lines[:at], *others, *lines[at + 1 :]]

    narrowed = swap(hidden(lines[last]), at=last)
    header = json.loads(lines[0])
    header["scope"] = {name: each - 1 if type(each) is int else each for name, each in header["scope"].items()}
    cases = [
        (swap(line.replace(b'"done"', b'"void"')), f"Line {at + 1}: the entry .* differs"),
        (swap(line.replace(b'"amount":10', b'"amount":99')), f"Line {at + 1}: the details of entry {chain[1].id}"),
        (swap(encode(rehashed) + b"\n"), "do not lead to the signed root"),
        (swap(encode(blanked) + b"\n"), f"{chain[1].id} are missing, and no erasure"),
        (swap(line.replace(b'"details":{', b'"details":{"amount":99},"details":{')), "has been rewritten"),
        (swap(line.replace(b'"index"', b'"approved":true,"index"')), "has been rewritten"),
        (swap(), f"Line {at + 1}: .* missing, added or moved"),
        (swap(line, line), f"Line {at + 2}: .* missing, added or moved"),
        ([*lines[:at], lines[at + 1], line, *lines[at + 2 :]], f"Line {at + 1}: .* missing, added or moved"),
        (swap(hidden(line)), "is left out"),
        (narrowed, "is left out"),
        ([encode(header) + b"\n", *narrowed[1:]], "does not name what the log recorded"),
        (lines[:-1], "cut short"),
        ([*lines[:at], line[:50]], f"Line {at + 1} is cut short"),
        ([*lines[:at], lines[-1]], "were signed"),
        ([*lines, line], "comes after the checkpoint"),
        (lines[1:], "not a bundle"),
        ([], "not a bundle"),
    ]
    for tampered, message in cases:
        with pytest.raises(BadBundle, match=message):
            verify(tampered)
    with pytest.raises(BadBundle, match="does not verify with this key"):
        verify(lines, [Signer(tree.verifiers()[0].name, bytes(32)).verifier])


def test_no_changed_byte_goes_unnoticed(chain):
    text, keys, chance = b"".join(of_operation()), tree.verifiers(), random.Random(5)
    for at in chance.sample(range(len(text) - 8), 600):  # the last bits of a signature's Base64 are padding
        with pytest.raises(BadBundle):
            verify([text[:at], bytes([text[at] ^ 1 << chance.randrange(8)]), text[at + 1 :]], keys)


def test_line_ends_and_a_byte_order_mark_do_not_matter(chain):
    assert verify([b"\xef\xbb\xbf", *(line.replace(b"\n", b"\r\n") for line in whole()), b"\r\n"])


def test_a_bundle_carries_the_erasures_of_its_entries_and_no_others(chain):
    erase(chain[0]), erase(note()[0]), note(operation=OPERATION, position=5), erase(chain[2])
    lines = of_operation()
    assert [each["action"] for each in shown(lines)].count("audit.erased") == 2
    assert (verify(lines).erased, verify(whole()).erased) == (2, 3)
    erase(chain[1], recorded=False)
    with pytest.raises(BadBundle, match="no erasure names it"):
        verify(of_operation())


def test_an_erasure_during_the_export_is_carried_too(chain):
    exports = [export.of_period(COMMAND_LINE), export.of_operation(COMMAND_LINE, OPERATION)]
    erase(chain[0])
    assert [verify(each).erased for each in exports] == [1, 1]


def test_a_bundle_from_before_a_rotation_verifies_with_its_key(chain):
    lines, [old] = whole(), tree.verifiers()
    new = sealing.rotate_key(COMMAND_LINE)
    assert verify(lines, [old]) and verify(whole(), [new])


def test_verifying_keeps_nothing_of_the_entries_it_has_read():
    note(3000)
    file, keys = io.BytesIO(b"".join(whole())), tree.verifiers()
    tracemalloc.start()
    try:
        contents.verify(file, keys)
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()


def test_the_commands_export_and_verify_with_no_database_or_home(chain, tmp_path):
    out, key, home = tmp_path / "bundle.jsonl", tmp_path / "key", tmp_path / "no-home"
    call_command("audit", "export", "--out", out, "--operation", OPERATION, stdout=io.StringIO())
    assert out.stat().st_mode & 0o777 == 0o600
    key.write_text(f"{tree.verifiers()[0]}\r\n")
    bare = {"PATH": os.environ["PATH"], "HOME": str(home), "OPSCONSOLE_HOME": str(home)}
    command = [Path(sys.executable).with_name("opsconsole"), "audit", "verify", "--bundle", out, "--key", key]
    run = subprocess.run(command, env=bare, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (0, "") and "the 4 entries" in run.stdout
    assert not home.exists()
    out.write_bytes(out.read_bytes()[:-500])
    with pytest.raises(CommandError, match="cut short"):
        call_command("audit", "verify", "--bundle", out, "--key", tree.verifiers()[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"export --out out --operation {UUID(int=1)}", "no entry of an operation"),
        (f"export --out out --operation {UUID(int=1)} --since 2026-01-01", "an operation or a period"),
        ("export --out out --since 2026-01-02 --until 2026-01-01", "end after it begins"),
        ("export --out out --since 01/02/2026", "such as"),
        ("export --out missing/out", "No such file"),
        ("export --out .", "Not a regular file"),
        ("verify --bundle out", "--key"),
        ("verify --bundle out --key nothing", "NAME.ID.KEY"),
    ],
)
def test_a_bad_command_says_why_and_leaves_nothing(arguments, message, tmp_path, monkeypatch):
    (folder := tmp_path / "here").mkdir()
    monkeypatch.chdir(folder)
    with pytest.raises(CommandError, match=message):
        call_command("audit", *arguments.split())
    assert not list(folder.iterdir()) and not Entry.objects.filter(action="audit.exported").exists()
