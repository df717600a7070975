"""The bytes that an operation leaves in the database, with indexes, before any pruning.

python -m benchmarks.growth [--operations 3000]
"""

import argparse
from collections import Counter

import psycopg
import uvloop

from benchmarks.contenders import console
from benchmarks.installation import query, until
from benchmarks.receiver import Receiver
from benchmarks.throughput import WARM_UP, rate
from tests.stack import Stack

SIZES = "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables"
BUSY = "SELECT FROM audit_pending UNION ALL SELECT FROM operations_operation WHERE ended_at IS NULL"


async def sizes(stack: Stack) -> Counter[str]:
    """Compacted, since the room that old versions of rows take is used again."""
    await until(lambda: not query(stack, BUSY), every=0.5)
    with psycopg.connect(stack.database_url, autocommit=True) as connection:
        connection.execute("VACUUM FULL")
    return Counter(dict(query(stack, SIZES)))


async def main(operations: int) -> None:
    async with console(receiver := Receiver()) as product:
        for gated in (False, True):
            await rate(product, receiver, WARM_UP, gated=gated)
            before = await sizes(product.stack)
            await rate(product, receiver, operations, gated=gated)
            grown = await sizes(product.stack) - before
            parts = ", ".join(f"{table} {size // operations}" for table, size in grown.most_common())
            print(f"{'with approval' if gated else 'automatic'}: {grown.total() // operations} bytes each ({parts})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operations", type=int, default=3000)
    uvloop.run(main(parser.parse_args().operations))
