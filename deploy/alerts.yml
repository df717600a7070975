# Prometheus alert rules. docs/reference/monitoring.md has a runbook under each alert's name.
groups:
  - name: opsconsole
    rules:
      - alert: OperationErrors
        expr: |
          sum (rate(opsconsole_operations_total{outcome=~"failed|abandoned|compensated"}[5m]))
          / sum (rate(opsconsole_operations_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of operations end in failure."

      - alert: RequestErrors
        expr: |
          sum by (interface) (rate(opsconsole_requests_total{status="5xx"}[5m]))
          / sum by (interface) (rate(opsconsole_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of {{ $labels.interface }} requests fail."

      - alert: CallErrors
        expr: |
          sum by (destination) (rate(opsconsole_calls_total{outcome=~"not_applied|unknown"}[5m]))
          / sum by (destination) (rate(opsconsole_calls_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of calls to {{ $labels.destination }} fail."

      - alert: ManyRetries
        expr: |
          sum by (destination) (rate(opsconsole_retries_total[5m]))
          / sum by (destination) (rate(opsconsole_calls_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 10% of calls to {{ $labels.destination }} are retries."

      - alert: SlowRequests
        expr: histogram_quantile(0.95, sum by (interface, le) (rate(opsconsole_request_seconds_bucket[5m]))) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The 95th percentile of {{ $labels.interface }} requests is over 500 ms."

      - alert: SlowCalls
        expr: histogram_quantile(0.95, sum by (destination, le) (rate(opsconsole_call_seconds_bucket[5m]))) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The 95th percentile of calls to {{ $labels.destination }} is over 500 ms."

      - alert: WorkerStalled
        expr: max(opsconsole_pulse_age_seconds{duty="worker"}) > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No worker is claiming messages."

      - alert: BeatStalled
        expr: max(opsconsole_pulse_age_seconds{duty="sweep"}) > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Beat's sweeps are not reaching a worker."

      - alert: MessagesStalled
        expr: |
          max by (destination) (opsconsole_oldest_message_age_seconds) > 300
          unless on (destination) opsconsole_breaker_state{state="closed"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A message for {{ $labels.destination }} has been due for over 5 minutes."

      - alert: BreakerOpen
        expr: max by (destination) (opsconsole_breaker_state{state="closed"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The breaker of {{ $labels.destination }} has been open for 5 minutes."

      - alert: DeadMessages
        expr: max(opsconsole_dead_messages) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A message has been given up."

      - alert: ApprovalsStalled
        expr: max(opsconsole_oldest_approval_age_seconds) > 3 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "An approval has been open for over 3 days."

      - alert: OperationsUncertain
        expr: max(opsconsole_open_operations{state="uncertain"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Operations have been uncertain for 15 minutes."

      - alert: OperationsNeedAPerson
        expr: max(opsconsole_open_operations{state="needs_human"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Operations have needed a person for 15 minutes."

      - alert: SealingStalled
        expr: max(opsconsole_oldest_unsealed_entry_age_seconds) > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "An audit entry has been unsealed for over a minute."

      - alert: InRecovery
        expr: max(opsconsole_in_recovery) > 0
        labels: {severity: critical}
        annotations:
          summary: "The database has gone back in time, and no operation is carried out."

      - alert: AuditBroken
        expr: max(opsconsole_audit_broken) > 0
        labels: {severity: critical}
        annotations:
          summary: "The audit log does not verify."

      - alert: VerifyingStalled
        expr: max(opsconsole_audit_verified_age_seconds) > 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The audit log has not been verified for a day."

      - alert: BackupOld
        expr: max(opsconsole_backup_age_seconds) > 26 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No backup has been taken for 26 hours."

      - alert: ScrapeFailing
        expr: absent(up{job="opsconsole"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No web process answers with metrics."
