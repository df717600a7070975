"""The built-in agent under beat, in a worker that is killed."""

from datetime import timedelta

import psycopg
import pytest
from kombu import Connection

from opsconsole.celery import QUEUE, app
from opsconsole.launcher.locks import wait_until
from tests.acceptance.story import CONTRACT, Team
from tests.stack import PATIENCE

MORE = 400
PROPOSALS = "SELECT count(*) FROM operations_operation"
UNSEEN = "SELECT count(*) FROM legalops_outlook WHERE propose_at IS NOT NULL OR status = ''"


@pytest.mark.slow
def test_each_term_gets_one_task_however_often_the_worker_is_killed(stack):
    def one(sql):
        return database.execute(sql).fetchone()[0]

    def skip_the_wait():
        """Neither the minutes after an import nor the one between two turns."""
        database.execute("UPDATE legalops_outlook SET propose_at = now() WHERE propose_at > now()")
        if not broker.default_channel.client.llen(QUEUE):
            app.send_task("opsconsole.legalops.propose_renewals", connection=broker)

    def run_until(sql, reached):
        assert wait_until(lambda: skip_the_wait() or reached(one(sql)), PATIENCE), stack.logs()

    team = Team(stack)
    rows = [f"N-{n},Hukuk Operasyon,{team.today + timedelta(days=120)},90 days" for n in range(MORE)]
    (stack.directory / "more.csv").write_text("\n".join(["number,group,end_date,notice_period", *rows]))
    stack.run("import_contracts", "more.csv")
    with psycopg.connect(stack.database_url, autocommit=True) as database, Connection(stack.redis_url) as broker:
        contracts = one("SELECT count(*) FROM legalops_contract")
        for _kill in range(3):
            run_until(PROPOSALS, lambda count, before=one(PROPOSALS): count > before)  # noqa: B008
            stack.kill("worker")
            assert one(PROPOSALS) < contracts
        run_until(UNSEEN, lambda count: count == 0)

        operation = one(f"SELECT id FROM operations_operation WHERE subject = '{CONTRACT}'")
        team.approve({"url": f"{stack.url}/operations/{operation}/"})
        database.execute("UPDATE legalops_outlook SET propose_at = now(), awaits = NULL")  # as if killed each time
        run_until(UNSEEN, lambda count: count == 0)

        assert one(PROPOSALS) == one("SELECT count(DISTINCT subject) FROM operations_operation") == contracts
        assert database.execute("SELECT operation FROM legalops_task").fetchall() == [(operation,)]
        assert one("SELECT count(*) FROM audit_entry WHERE action LIKE 'proposal.%'") == contracts
