# For `promtool test rules`. Each alert fires over its threshold once its time is up, and not before or under it.
rule_files: [../../deploy/alerts.yml]
tests:
  - name: OperationErrors fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_operations_total{outcome="completed"}', values: 0+94x30}
      - {series: 'opsconsole_operations_total{outcome="failed"}', values: 0+6x30}
    alert_rule_test:
      - {alertname: OperationErrors, eval_time: 5m}
      - alertname: OperationErrors
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Over 5% of operations end in failure."}
  - name: OperationErrors stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_operations_total{outcome="completed"}', values: 0+96x30}
      - {series: 'opsconsole_operations_total{outcome="failed"}', values: 0+4x30}
    alert_rule_test:
      - {alertname: OperationErrors, eval_time: 25m}

  - name: RequestErrors fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_requests_total{interface="rest",status="2xx"}', values: 0+94x30}
      - {series: 'opsconsole_requests_total{interface="rest",status="5xx"}', values: 0+6x30}
    alert_rule_test:
      - {alertname: RequestErrors, eval_time: 5m}
      - alertname: RequestErrors
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, interface: rest}
            exp_annotations: {summary: "Over 5% of rest requests fail."}
  - name: RequestErrors stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_requests_total{interface="rest",status="2xx"}', values: 0+96x30}
      - {series: 'opsconsole_requests_total{interface="rest",status="5xx"}', values: 0+4x30}
    alert_rule_test:
      - {alertname: RequestErrors, eval_time: 25m}

  - name: CallErrors fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_calls_total{destination="billing",outcome="applied"}', values: 0+94x30}
      - {series: 'opsconsole_calls_total{destination="billing",outcome="unknown"}', values: 0+6x30}
    alert_rule_test:
      - {alertname: CallErrors, eval_time: 5m}
      - alertname: CallErrors
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, destination: billing}
            exp_annotations: {summary: "Over 5% of calls to billing fail."}
  - name: CallErrors stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_calls_total{destination="billing",outcome="applied"}', values: 0+96x30}
      - {series: 'opsconsole_calls_total{destination="billing",outcome="unknown"}', values: 0+4x30}
    alert_rule_test:
      - {alertname: CallErrors, eval_time: 25m}

  - name: ManyRetries fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_retries_total{destination="billing"}', values: 0+11x30}
      - {series: 'opsconsole_calls_total{destination="billing"}', values: 0+100x30}
    alert_rule_test:
      - {alertname: ManyRetries, eval_time: 10m}
      - alertname: ManyRetries
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, destination: billing}
            exp_annotations: {summary: "Over 10% of calls to billing are retries."}
  - name: ManyRetries stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_retries_total{destination="billing"}', values: 0+9x30}
      - {series: 'opsconsole_calls_total{destination="billing"}', values: 0+100x30}
    alert_rule_test:
      - {alertname: ManyRetries, eval_time: 25m}

  - name: SlowRequests fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_request_seconds_bucket{interface="rest",le="0.5"}', values: 0+94x30}
      - {series: 'opsconsole_request_seconds_bucket{interface="rest",le="+Inf"}', values: 0+100x30}
      - {series: 'opsconsole_request_seconds_bucket{interface="rest",le="1.0"}', values: 0+100x30}
    alert_rule_test:
      - {alertname: SlowRequests, eval_time: 5m}
      - alertname: SlowRequests
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, interface: rest}
            exp_annotations: {summary: "The 95th percentile of rest requests is over 500 ms."}
  - name: SlowRequests stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_request_seconds_bucket{interface="rest",le="0.5"}', values: 0+96x30}
      - {series: 'opsconsole_request_seconds_bucket{interface="rest",le="+Inf"}', values: 0+100x30}
      - {series: 'opsconsole_request_seconds_bucket{interface="rest",le="1.0"}', values: 0+100x30}
    alert_rule_test:
      - {alertname: SlowRequests, eval_time: 25m}

  - name: SlowCalls fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_call_seconds_bucket{destination="billing",le="0.5"}', values: 0+94x30}
      - {series: 'opsconsole_call_seconds_bucket{destination="billing",le="+Inf"}', values: 0+100x30}
      - {series: 'opsconsole_call_seconds_bucket{destination="billing",le="1.0"}', values: 0+100x30}
    alert_rule_test:
      - {alertname: SlowCalls, eval_time: 5m}
      - alertname: SlowCalls
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, destination: billing}
            exp_annotations: {summary: "The 95th percentile of calls to billing is over 500 ms."}
  - name: SlowCalls stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_call_seconds_bucket{destination="billing",le="0.5"}', values: 0+96x30}
      - {series: 'opsconsole_call_seconds_bucket{destination="billing",le="+Inf"}', values: 0+100x30}
      - {series: 'opsconsole_call_seconds_bucket{destination="billing",le="1.0"}', values: 0+100x30}
    alert_rule_test:
      - {alertname: SlowCalls, eval_time: 25m}

  - name: WorkerStalled fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_pulse_age_seconds{duty="worker"}', values: 31+0x30}
    alert_rule_test:
      - {alertname: WorkerStalled, eval_time: 0m}
      - alertname: WorkerStalled
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No worker is claiming messages."}
  - name: WorkerStalled stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_pulse_age_seconds{duty="worker"}', values: 6+0x30}
    alert_rule_test:
      - {alertname: WorkerStalled, eval_time: 25m}

  - name: BeatStalled fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_pulse_age_seconds{duty="sweep"}', values: 31+0x30}
    alert_rule_test:
      - {alertname: BeatStalled, eval_time: 0m}
      - alertname: BeatStalled
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Beat's sweeps are not reaching a worker."}
  - name: BeatStalled stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_pulse_age_seconds{duty="sweep"}', values: 6+0x30}
    alert_rule_test:
      - {alertname: BeatStalled, eval_time: 25m}

  - name: MessagesStalled fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_oldest_message_age_seconds{destination="billing"}', values: 301+0x30}
      - {series: 'opsconsole_breaker_state{destination="billing",state="closed"}', values: 1+0x30}
    alert_rule_test:
      - {alertname: MessagesStalled, eval_time: 0m}
      - alertname: MessagesStalled
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, destination: billing}
            exp_annotations: {summary: "A message for billing has been due for over 5 minutes."}
  - name: MessagesStalled stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_oldest_message_age_seconds{destination="billing"}', values: 301+0x30}
      - {series: 'opsconsole_breaker_state{destination="billing",state="closed"}', values: 0+0x30}
      - {series: 'opsconsole_oldest_message_age_seconds{destination="mail"}', values: 299+0x30}
    alert_rule_test:
      - {alertname: MessagesStalled, eval_time: 25m}

  - name: BreakerOpen fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_breaker_state{destination="billing",state="closed"}', values: 0+0x30}
    alert_rule_test:
      - {alertname: BreakerOpen, eval_time: 4m}
      - alertname: BreakerOpen
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, destination: billing}
            exp_annotations: {summary: "The breaker of billing has been open for 5 minutes."}
  - name: BreakerOpen stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_breaker_state{destination="billing",state="closed"}', values: 1+0x30}
    alert_rule_test:
      - {alertname: BreakerOpen, eval_time: 25m}

  - name: DeadMessages fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_dead_messages', values: 1+0x30}
    alert_rule_test:
      - {alertname: DeadMessages, eval_time: 4m}
      - alertname: DeadMessages
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A message has been given up."}
  - name: DeadMessages stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_dead_messages', values: 0+0x30}
    alert_rule_test:
      - {alertname: DeadMessages, eval_time: 25m}

  - name: ApprovalsStalled fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_oldest_approval_age_seconds', values: 260000+0x30}
    alert_rule_test:
      - {alertname: ApprovalsStalled, eval_time: 4m}
      - alertname: ApprovalsStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "An approval has been open for over 3 days."}
  - name: ApprovalsStalled stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_oldest_approval_age_seconds', values: 250000+0x30}
    alert_rule_test:
      - {alertname: ApprovalsStalled, eval_time: 25m}

  - name: OperationsUncertain fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_open_operations{state="uncertain"}', values: 1+0x30}
    alert_rule_test:
      - {alertname: OperationsUncertain, eval_time: 14m}
      - alertname: OperationsUncertain
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Operations have been uncertain for 15 minutes."}
  - name: OperationsUncertain stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_open_operations{state="uncertain"}', values: 0+0x30}
    alert_rule_test:
      - {alertname: OperationsUncertain, eval_time: 25m}

  - name: OperationsNeedAPerson fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_open_operations{state="needs_human"}', values: 1+0x30}
    alert_rule_test:
      - {alertname: OperationsNeedAPerson, eval_time: 14m}
      - alertname: OperationsNeedAPerson
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Operations have needed a person for 15 minutes."}
  - name: OperationsNeedAPerson stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_open_operations{state="needs_human"}', values: 0+0x30}
    alert_rule_test:
      - {alertname: OperationsNeedAPerson, eval_time: 25m}

  - name: SealingStalled fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_oldest_unsealed_entry_age_seconds', values: 61+0x30}
    alert_rule_test:
      - {alertname: SealingStalled, eval_time: 0m}
      - alertname: SealingStalled
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "An audit entry has been unsealed for over a minute."}
  - name: SealingStalled stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_oldest_unsealed_entry_age_seconds', values: 3+0x30}
    alert_rule_test:
      - {alertname: SealingStalled, eval_time: 25m}

  - name: InRecovery fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_in_recovery', values: 1+0x30}
    alert_rule_test:
      - alertname: InRecovery
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The database has gone back in time, and no operation is carried out."}
  - name: InRecovery stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_in_recovery', values: 0+0x30}
    alert_rule_test:
      - {alertname: InRecovery, eval_time: 25m}

  - name: AuditBroken fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_audit_broken', values: 1+0x30}
    alert_rule_test:
      - alertname: AuditBroken
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The audit log does not verify."}
  - name: AuditBroken stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_audit_broken', values: 0+0x30}
    alert_rule_test:
      - {alertname: AuditBroken, eval_time: 25m}

  - name: VerifyingStalled fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_audit_verified_age_seconds', values: 90000+0x30}
    alert_rule_test:
      - {alertname: VerifyingStalled, eval_time: 14m}
      - alertname: VerifyingStalled
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The audit log has not been verified for a day."}
  - name: VerifyingStalled stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_audit_verified_age_seconds', values: 600+0x30}
    alert_rule_test:
      - {alertname: VerifyingStalled, eval_time: 25m}

  - name: BackupOld fires
    interval: 1m
    input_series:
      - {series: 'opsconsole_backup_age_seconds', values: 94000+0x30}
    alert_rule_test:
      - {alertname: BackupOld, eval_time: 14m}
      - alertname: BackupOld
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "No backup has been taken for 26 hours."}
  - name: BackupOld stays quiet
    interval: 1m
    input_series:
      - {series: 'opsconsole_backup_age_seconds', values: 90000+0x30}
    alert_rule_test:
      - {alertname: BackupOld, eval_time: 25m}

  - name: ScrapeFailing fires
    interval: 1m
    input_series:
      - {series: 'up{job="opsconsole"}', values: 0+0x30}
    alert_rule_test:
      - {alertname: ScrapeFailing, eval_time: 1m}
      - alertname: ScrapeFailing
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No web process answers with metrics."}
  - name: ScrapeFailing stays quiet
    interval: 1m
    input_series:
      - {series: 'up{job="opsconsole"}', values: 1+0x30}
    alert_rule_test:
      - {alertname: ScrapeFailing, eval_time: 25m}
