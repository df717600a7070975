"""Known answers: Certificate Transparency's reference tree, C2SP signed-note's example, and Go's note package's."""

from base64 import b64decode

import pytest

from audit import merkle
from audit.signed_notes import BadNote, Checkpoint, Signer, Verifier, signed_text

LEAVES = ["", "00", "10", "2021", "3031", "40414243", "5051525354555657", "606162636465666768696a6b6c6d6e6f"]
HASHES = [merkle.leaf_hash(bytes.fromhex(leaf)) for leaf in LEAVES]
ROOTS = {
    0: "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
    1: "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d",
    3: "aeb6bcfe274b70a14fb067a5e5578264db0fa9b51af5e0ba159158f329e06e77",
    5: "4e3bbb1f7b478dcfe71fb631631519a3bca12c9aefca1612bfce4c13a86264d4",
    7: "ddb89be403809e325750d3d263cd78929c2942b7942a34b77e122c9594a74c8c",
    8: "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328",
}
KEY = "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k"
NOTE = (
    "This is an example message.\n\n— example.com/foo "
    "Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONncAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM=\n"
)


def test_the_reference_tree():
    assert {size: merkle.root_of(HASHES[:size]).hex() for size in ROOTS} == ROOTS
    around_leaf_5 = [*merkle.cover(0, 5), *merkle.cover(6, 8)]
    assert [merkle.root_of(HASHES[at << level :][: 1 << level]).hex() for level, at in around_leaf_5] == [
        "d37ee418976dd95753c1c73862b9398fa2a2cf9b4ff0fdfe8b30cd95209614b7",
        "bc1a0643b12e4d2d7c77918f44e0f4f79a838b6cf9ec5b5c283e1f4d88599e6b",
        "ca854ea128ed050b41b35ffc1b87b8eb2bde461e9e3b5596ece6b9d5975a0ae0",
    ]


def test_the_specifications_note_verifies():
    assert signed_text(NOTE, [Verifier.parse(KEY)]) == "This is an example message.\n"


def test_signing_gives_the_same_bytes_as_go():
    signer = Signer("PeterNeumann", b64decode("AYEKFALVFGyNhPJEMzD1QIDr+Y7hfZx09iUvxdXHKDFz")[1:])
    text = "If you think cryptography is the answer to your problem,\nthen you don't know what your problem is.\n"
    signature = "x08go/ZJkuBS9UG/SffcvIAQxVBtiFupLLr8pAcElZInNIuGUgYN1FFYC2pZSNXgKvqfqdngotpRZb6KE6RyyBwJnAM="
    assert str(signer.verifier) == "PeterNeumann+c74f20a3+ARpc2QcUPDhMQegwxbzhKqiBfsVkmqq/LDE4izWy10TW"
    assert signer.sign(text) == f"{text}\n— PeterNeumann {signature}\n"


@pytest.mark.parametrize("note", ["", NOTE[:-1], NOTE.replace("an", "no"), NOTE.replace("foo", "bar"), NOTE + "x\n"])
def test_a_damaged_note_is_refused(note):
    with pytest.raises(BadNote):
        signed_text(note, [Verifier.parse(KEY)])


def test_a_checkpoint_is_origin_size_and_root_and_may_be_cosigned():
    signer = Signer("example.com/log", bytes(32))
    note = Checkpoint.signed(signer, 8, bytes.fromhex(ROOTS[8])).note
    assert note.startswith("example.com/log\n8\nXcnaeacGWamtVZy3Ad7ZoqudgjqtL0lgz+Nw7/RgQyg=\n\n— example.com/log ")
    assert Checkpoint.opened(note + NOTE.split("\n\n")[1], [signer.verifier]).size == 8
