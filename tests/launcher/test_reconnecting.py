import psycopg
import pytest

from opsconsole.launcher.locks import wait_until
from tests.stack import PATIENCE


@pytest.mark.slow
def test_sweeps_go_on_in_the_same_processes_after_both_servers_were_killed(stack):
    def swept_again():
        with psycopg.connect(stack.database_url, autocommit=True) as database:
            (since,) = database.execute("SELECT now()").fetchone()
            newer = "SELECT FROM outbox_pulse WHERE duty = 'sweep' AND at > %s"
            return wait_until(lambda: database.execute(newer, [since]).rowcount, PATIENCE)

    def accepts():
        try:
            psycopg.connect(stack.database_url).close()
        except psycopg.OperationalError:
            return False
        return True

    assert swept_again(), stack.logs()
    before = stack.pid("worker"), stack.pid("beat")
    stack.kill("postgres")
    stack.kill("valkey")
    assert wait_until(accepts, PATIENCE)
    assert swept_again(), stack.logs()
    assert (stack.pid("worker"), stack.pid("beat")) == before
