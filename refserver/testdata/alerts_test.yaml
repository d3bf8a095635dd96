# For promtool test rules. Each test lists every alert that fires, through the series ALERTS.
rule_files: [../deploy/helm/qilbee/files/alerts.yaml]
tests:
  - name: a healthy platform, with faults that pass
    interval: 1m
    input_series:
      - {series: 'qilbee_database_up{instance="a"}', values: 1x5 0 1x60}
      - {series: 'qilbee_secrets_up{instance="a"}', values: 1x5 0 1x60}
      - {series: 'qilbee_restore_pending{instance="a"}', values: 0x60}
      - {series: 'qilbee_damaged_records{instance="a"}', values: 0x60}
      - {series: 'qilbee_executor_up{instance="a", executor="one"}', values: 1x60}
      - {series: 'qilbee_executor_up{instance="a", executor="restarted"}', values: 1x5 0x10 1x60}
      - {series: 'qilbee_executor_up{instance="a", executor="taken-out"}', values: 0x60}
      - {series: 'qilbee_executor_draining{instance="a", executor="taken-out"}', values: 1x60}
      # Two servers' reports of one executor do not add up.
      - {series: 'qilbee_executor_held_calls{instance="a", executor="one"}', values: 150x60}
      - {series: 'qilbee_executor_held_calls{instance="b", executor="one"}', values: 150x60}
      - {series: 'qilbee_oldest_unknown_call_age_seconds{instance="a"}', values: 0x5 30+60x3 0x60}
      - {series: 'qilbee_background_delay_seconds{instance="a", work="feed"}', values: 0+60x10 1x60}
      - {series: 'qilbee_requests_total{instance="a", status="200"}', values: 0+100x60}
      - {series: 'qilbee_requests_total{instance="a", status="429"}', values: 0+2x60}
      - {series: 'qilbee_requests_total{instance="a", status="507"}', values: 3x60}
      - {series: 'qilbee_webhook_attempts_total{instance="a", webhook="chat", outcome="retrying"}', values: 0+1x60}
      - {series: 'qilbee_webhook_attempts_total{instance="a", webhook="chat", outcome="given_up"}', values: 0x60}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: []}

  - name: no server
    interval: 1m
    promql_expr_test:
      - expr: &firing count by (alertname, namespace, executor, work, webhook) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="QilbeeNoServer"}', value: 1}

  - name: a fault in each namespace
    interval: 1m
    input_series:
      - {series: 'qilbee_database_up{namespace="healthy"}', values: 1x30}
      - {series: 'qilbee_executor_up{namespace="healthy", executor="one"}', values: 1x30}
      - {series: 'qilbee_database_up{namespace="database"}', values: 0x30}
      - {series: 'qilbee_requests_total{namespace="full", status="507"}', values: 0+1x30}
      - {series: 'qilbee_secrets_up{namespace="vault", instance="a"}', values: 1x30}
      - {series: 'qilbee_secrets_up{namespace="vault", instance="b"}', values: 0x30}
      - {series: 'qilbee_restore_pending{namespace="restored"}', values: 1x30}
      - {series: 'qilbee_database_up{namespace="none-registered"}', values: 1x30}
      - {series: 'qilbee_database_up{namespace="all-down"}', values: 1x30}
      - {series: 'qilbee_executor_up{namespace="all-down", executor="one"}', values: 0x30}
      - {series: 'qilbee_executor_draining{namespace="all-down", executor="one"}', values: 0x30}
      - {series: 'qilbee_executor_up{namespace="all-down", executor="two"}', values: 1x30}
      - {series: 'qilbee_executor_draining{namespace="all-down", executor="two"}', values: 1x30}
      - {series: 'qilbee_executor_held_calls{namespace="busy", executor="one"}', values: 250x30}
      - {series: 'qilbee_requests_total{namespace="busy", status="200"}', values: 0+90x30}
      - {series: 'qilbee_requests_total{namespace="busy", status="429"}', values: 0+10x30}
      - {series: 'qilbee_oldest_unknown_call_age_seconds{namespace="unknown"}', values: 0+60x30}
      - {series: 'qilbee_background_delay_seconds{namespace="no-worker", work="feed"}', values: 0+60x30}
      - {series: 'qilbee_damaged_records{namespace="damaged"}', values: 1x30}
      - {series: 'qilbee_webhook_attempts_total{namespace="hook", webhook="chat", outcome="given_up"}', values: 0x9 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="QilbeeDatabaseUnavailable", namespace="database"}', value: 1}
          - {labels: '{alertname="QilbeeDiskFull", namespace="full"}', value: 1}
          - {labels: '{alertname="QilbeeVaultUnavailable", namespace="vault"}', value: 1}
          - {labels: '{alertname="QilbeeRestorePending", namespace="restored"}', value: 1}
          - {labels: '{alertname="QilbeeNoHealthyExecutor", namespace="none-registered"}', value: 1}
          - {labels: '{alertname="QilbeeNoHealthyExecutor", namespace="all-down"}', value: 1}
          - {labels: '{alertname="QilbeeExecutorUnhealthy", namespace="all-down", executor="one"}', value: 1}
          - {labels: '{alertname="QilbeeExecutorQueueNearlyFull", namespace="busy", executor="one"}', value: 1}
          - {labels: '{alertname="QilbeeOverloaded", namespace="busy"}', value: 1}
          - {labels: '{alertname="QilbeeUnknownCall", namespace="unknown"}', value: 1}
          - {labels: '{alertname="QilbeeBackgroundWorkBehind", namespace="no-worker", work="feed"}', value: 1}
          - {labels: '{alertname="QilbeeDamagedRecords", namespace="damaged"}', value: 1}
          - {labels: '{alertname="QilbeeWebhookGivenUp", namespace="hook", webhook="chat"}', value: 1}
    alert_rule_test:
      - alertname: QilbeeBackgroundWorkBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: no-worker, work: feed}
            exp_annotations:
              summary: Background work (feed) is 30m 0s behind.
              runbook: docs/guides/operate.md#background-work-that-is-behind
