"""A page asks the database as often for many rows as for a few."""

from benchmarks.pages import FOR_ADMINS
from tests.console.query_counts import grow, queries


def test_each_pages_query_count_is_fixed(office, client_of):
    manager, admin = client_of(office.manager), client_of(office.user("admin", roles=["admin"]))

    def counts(paths):
        visits = [*((manager, path) for path in paths), *((admin, path) for path in [*paths, *FOR_ADMINS])]
        return [(path, queries(client, path)) for client, path in visits]

    few, many = counts(grow(office, [0])), counts(grow(office, [1, 2, 3]))
    assert [(path, was, now) for (path, was), (_path, now) in zip(few, many, strict=True) if was != now] == []
