import hmac
import random

from audit import entries, merkle, sealing, tree
from audit.models import Entry
from opsconsole import config
from opsconsole.store.change import Change


def test_the_mac_is_hmac_sha_256():
    assert entries.mac_of("İ") == hmac.digest(config.key("audit"), "İ".encode(), "sha256").hex()


def test_stored_proofs_hold_across_batches_and_tiles(transactional_db):
    seeded, written, checkpoints = random.Random(1), [], []
    for count in (1, 2, 252, 1, 1300, 7):
        with Change() as change:
            written += [entries.record(change, entries.WORKER, "thing.done").id for _ in range(count)]
        checkpoints.append(sealing.checkpoint())
    latest, leaves = tree.latest(), dict(Entry.objects.values_list("id", "leaf"))
    hashes = [merkle.leaf_hash(leaves[id].encode()) for id in written]
    assert (latest.size, latest.root) == (1563, merkle.root_of(hashes))
    assert tree.indexes(written) == {id: index for index, id in enumerate(written)}
    assert tree.ids_between(250, 1400) == written[250:1400]
    for checkpoint in checkpoints:
        assert tree.extends(latest, checkpoint)
        chosen = {0, checkpoint.size - 1, *seeded.choices(range(checkpoint.size), k=20)}
        for index in chosen:
            frontier = merkle.Frontier(index, tree.hashes_over(0, index))
            frontier.push(hashes[index])
            assert tree.leads_to(frontier, checkpoint)
