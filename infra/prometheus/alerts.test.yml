rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'wastelens_outbox_bytes{instance="a", kind="answers"}', values: 0 50 100}
      - {series: 'wastelens_outbox_bytes{instance="a", kind="pictures"}', values: 100 50 0}
      - {series: 'wastelens_outbox_limit_bytes{instance="a"}', values: 100x2}
      - {series: 'wastelens_calls_total{method="Detect", code="OK"}', values: 0+90x20}
      - {series: 'wastelens_calls_total{method="Detect", code="UNAVAILABLE"}', values: 0+10x20}
    alert_rule_test:
      - {eval_time: 1m, alertname: WastelensOutboxFull, exp_alerts: []}
      - eval_time: 2m
        alertname: WastelensOutboxFull
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a refuses requests until analytics takes its answers}
      - eval_time: 15m
        alertname: WastelensFailingCalls
        exp_alerts:
          - exp_labels: {severity: critical, method: Detect}
            exp_annotations: {summary: Over 2% of Detect calls fail}
