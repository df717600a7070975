"""Counting the agents' operations for the scorecard. A worker does it, so that neither a page nor a proposal has to."""

from datetime import timedelta
from uuid import UUID

from django.db import transaction

from audit import periods
from opsconsole.store import clock
from opsconsole.store.rows import execute

from ..models import Score

PERIODS = (7, 30, 90)  # days
MOST_VERSIONS = 100  # pairs of a model and a prompt version for each agent, which could send a new one every time
OTHERS, UNSTATED = "others", "unstated"  # in place of a hash: a rarer pair, and an agent that did not say

COUNT = """
WITH proposed AS NOT MATERIALIZED (
    SELECT *, coalesce(context ->> 'model', '') AS model, coalesce(context ->> 'prompt_version', '') AS prompt_version
    FROM operations_operation WHERE id >= %(first)s AND agent_id IS NOT NULL
), versions AS (
    SELECT agent_id, model, prompt_version,
           CASE model WHEN '' THEN %(unstated)s ELSE md5(model) END AS model_hash,
           CASE prompt_version WHEN '' THEN %(unstated)s ELSE md5(prompt_version) END AS prompt_hash,
           row_number() OVER (PARTITION BY agent_id ORDER BY count(*) DESC, model, prompt_version) AS place
    FROM proposed GROUP BY 1, 2, 3
), counted AS (
    SELECT (%(periods)s::int[])[1 + width_bucket(%(now)s - o.created_at, %(ages)s::interval[])] AS days,
           o.agent_id, o.tool,
           coalesce(v.model_hash, %(others)s) AS model, coalesce(v.prompt_hash, %(others)s) AS prompt_version,
           o."group", o.approver_groups, o.interested, o.requester_id,
           o.approval_id IS NULL OR (o.progress ? 'started' AND NOT o.progress ? 'approvers') AS unasked,
           o.progress ? 'approvers' AND o.state NOT IN ('awaiting_approval', 'rejected', 'expired') AS approved,
           -- After an erasure only the audit log tells of an edit. It is asked about those that had several versions.
           CASE WHEN o.digest = '' AND o.progress ? 'versions'
                THEN (SELECT count(*) > 0 FROM audit_entry
                      WHERE operation = o.id AND action IN ('proposal.edited', 'proposal.replaced'))
                ELSE o.progress ?| '{edited,replaced}' END AS edited,
           o.state = 'rejected' AS rejected,
           o.state = 'compensated' AS undone,
           o.state = 'uncertain' OR o.reason = 'unknown' OR o.alert <> '' OR doubted.id IS NOT NULL AS uncertain,
           a.id IS NOT NULL AS decided,
           sum(a.closed_at - o.created_at) AS waited, count(*) AS number, array_agg(o.id) AS ids
    FROM proposed o
    LEFT JOIN versions v ON (v.agent_id, v.model, v.prompt_version) = (o.agent_id, o.model, o.prompt_version)
                        AND v.place <= %(most)s
    LEFT JOIN approvals_approval a ON a.id = o.approval_id AND a.id >= %(first)s
                                  AND (a.state = 'rejected' OR (a.state = 'granted' AND o.progress ? 'approvers'))
    LEFT JOIN (
        SELECT DISTINCT subject FROM outbox_attempt WHERE id >= %(first)s AND topic = 'step' AND outcome = 'unknown'
    ) doubted (id) ON doubted.id = o.id
    GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16
)
INSERT INTO console_score (
    days, agent_id, tool, model, prompt_version, "group", approver_groups, interested, requester,
    unasked, approved, edited, rejected, undone, uncertain, decided, waited, number, operations, newest, counted_at
)
SELECT days, agent_id, tool, model, prompt_version, "group", approver_groups, interested, requester_id,
       unasked, approved, edited, rejected, undone, uncertain, decided, waited, number, sorted, sorted[1], %(now)s
FROM counted, LATERAL (SELECT array_agg(id ORDER BY id DESC) FROM unnest(ids) id) ordered (sorted)
"""


@transaction.atomic
def recount() -> None:
    if not execute("SELECT pg_try_advisory_xact_lock(hashtext('scorecard'))")[0][0]:
        return
    now, (*ages, longest) = clock.now(), [timedelta(days) for days in PERIODS]
    first = UUID(int=(periods.moment(now - longest) or 0) << 80)  # an id begins with its time, and has an index
    execute("SELECT set_config('work_mem', '64MB', true), set_config('jit', 'off', true)")
    Score.objects.all().delete()
    values = {"now": now, "first": first, "periods": list(PERIODS), "ages": ages}
    execute(COUNT, values | {"most": MOST_VERSIONS, "others": OTHERS, "unstated": UNSTATED}, prepare=False)
