"""What every connection asks of PostgreSQL, whatever the server's own defaults are."""

from typing import Any

SESSION = {
    # A plan is prepared once, often while its table is still tiny, and must keep using the index as the table grows.
    "enable_seqscan": "off",
    "jit": "off",
    "synchronous_commit": "on",  # a crash that forgot a lease would let its call be made again
    "default_transaction_isolation": r"read\ committed",  # what is read after taking a lock must be the latest
    "idle_session_timeout": "0",  # threads keep their connections, and each one that was ended would fail a request
    # A frozen process, or a machine that vanished, must not keep its locks. The system's defaults take hours.
    "idle_in_transaction_session_timeout": "60s",
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
    "client_connection_check_interval": "5s",  # a statement that was given up stops waiting for its lock
}
CLIENT = {
    "connect_timeout": 5,
    "target_session_attrs": "read-write",  # a connection that reached a standby in a failover would stay there
    "prepare_threshold": 5,  # Django turns prepared statements off, and `store.rows` needs them
    # Nor must a thread wait for a server that vanished, as the old one does in a failover.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,  # keepalives are not sent while a statement is unacknowledged
}


def connection_options(from_url: dict[str, Any]) -> dict[str, Any]:
    """Django's connection options. Those in the URL override ours one by one."""
    session = " ".join(f"-c {name}={value}" for name, value in SESSION.items())
    return CLIENT | from_url | {"options": f"{session} {from_url.get('options', '')}".strip()}
