groups:
  - name: wastelens
    rules:
      - alert: WastelensOutboxFull
        expr: wastelens_outbox_bytes{kind="answers"} >= ignoring(kind) wastelens_outbox_limit_bytes
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses requests until analytics takes its answers"
      - alert: WastelensOutboxFilling
        expr: wastelens_outbox_bytes{kind="answers"} / ignoring(kind) wastelens_outbox_limit_bytes > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The outbox of {{ $labels.instance }} is over half full"
      - alert: WastelensDroppingPictures
        expr: increase(wastelens_pictures_dropped_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops review pictures"
      - alert: WastelensDown
        expr: up{job="wastelens"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
      - alert: WastelensNotReady
        expr: wastelens_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} on {{ $labels.instance }} cannot answer; its log has the cause"
      - alert: WastelensKeysStale
        expr: wastelens_dependency_up{dependency="keys from storage"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Revocations do not reach {{ $labels.instance }}"
      - alert: WastelensDependencyDown
        expr: wastelens_dependency_up{dependency!~"keys from storage|own .*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Not working on {{ $labels.instance }}: {{ $labels.dependency }}"
      - alert: WastelensFailingCalls
        expr: |
          sum by (method) (rate(wastelens_calls_total{code=~"UNAVAILABLE|INTERNAL"}[5m]))
            / sum by (method) (rate(wastelens_calls_total[5m])) > 0.02
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 2% of {{ $labels.method }} calls fail"
      - alert: WastelensRefusingCalls
        expr: |
          sum(rate(wastelens_calls_total{method="Detect", code="RESOURCE_EXHAUSTED"}[5m]))
            / sum(rate(wastelens_calls_total{method="Detect"}[5m])) > 0.02
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 2% of Detect calls are refused, for overload or for a key's rate
      - alert: WastelensSlow
        expr: |
          histogram_quantile(0.95, sum by (le) (rate(wastelens_call_seconds_bucket{method="Detect"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One Detect call in twenty takes over a second
