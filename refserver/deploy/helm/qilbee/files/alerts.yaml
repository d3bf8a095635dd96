# Prometheus alert rules for Qilbee's servers. Each runbook is a page of Qilbee's manual.
# The label namespace, which Kubernetes' scrapes add, keeps two platforms apart. It may be absent.
groups:
  - name: qilbee
    rules:
      - alert: QilbeeNoServer
        expr: absent(qilbee_database_up)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No server reports its metrics.
          runbook: docs/guides/operate.md#outages

      - alert: QilbeeDatabaseUnavailable
        expr: min by (namespace) (qilbee_database_up) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A server cannot read the database.
          runbook: docs/guides/operate.md#outages

      - alert: QilbeeDiskFull
        expr: sum by (namespace) (increase(qilbee_requests_total{status="507"}[5m])) > 0
        labels:
          severity: critical
        annotations:
          summary: Requests are refused because the database or the bucket is full.
          runbook: docs/runbooks/full-disk.md

      - alert: QilbeeVaultUnavailable
        expr: min by (namespace) (qilbee_secrets_up) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A server cannot read Vault. It refuses calls that need a secret, and after vault.hold all calls.
          runbook: docs/guides/operate.md#outages

      - alert: QilbeeRestorePending
        expr: max by (namespace) (qilbee_restore_pending) == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: New calls are refused because the database was restored, or is a copy.
          runbook: docs/runbooks/restore.md

      - alert: QilbeeNoHealthyExecutor
        expr: |
          max by (namespace) (qilbee_database_up) == 1
            unless max by (namespace) (qilbee_executor_up unless qilbee_executor_draining == 1) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Every executor is unhealthy or draining, so new calls are refused.
          runbook: docs/guides/operate.md#an-executor-that-is-not-healthy

      - alert: QilbeeExecutorUnhealthy
        expr: min by (namespace, executor) (qilbee_executor_up unless qilbee_executor_draining == 1) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The executor {{ $labels.executor }} is not healthy, as some server sees it.
          runbook: docs/guides/operate.md#an-executor-that-is-not-healthy

      - alert: QilbeeExecutorQueueNearlyFull
        expr: max by (namespace, executor) (avg_over_time(qilbee_executor_held_calls[5m])) > 200
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The executor {{ $labels.executor }} holds over 200 calls, and its queue has room for 256.
          runbook: docs/guides/operate.md#overload

      - alert: QilbeeOverloaded
        expr: |
          sum by (namespace) (rate(qilbee_requests_total{status="429"}[5m]))
            / sum by (namespace) (rate(qilbee_requests_total[5m])) > 0.05
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Over 5% of requests are refused as overloaded.
          runbook: docs/guides/operate.md#overload

      - alert: QilbeeUnknownCall
        expr: max by (namespace) (qilbee_oldest_unknown_call_age_seconds) > 60
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The outcome of a call has been unknown for {{ $value | humanizeDuration }}.
          runbook: docs/guides/operate.md#an-unknown-call

      - alert: QilbeeBackgroundWorkBehind
        expr: max by (namespace, work) (qilbee_background_delay_seconds) > 300
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Background work ({{ $labels.work }}) is {{ $value | humanizeDuration }} behind.
          runbook: docs/guides/operate.md#background-work-that-is-behind

      - alert: QilbeeDamagedRecords
        expr: max by (namespace) (qilbee_damaged_records) > 0
        labels:
          severity: warning
        annotations:
          summary: A server has met damaged records, which its log names.
          runbook: docs/runbooks/integrity.md#what-to-do-about-damage

      - alert: QilbeeWebhookGivenUp
        expr: sum by (namespace, webhook) (increase(qilbee_webhook_attempts_total{outcome="given_up"}[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: A notification to the webhook {{ $labels.webhook }} was given up.
          runbook: docs/reference/notifications.md#when-delivery-fails
