# Example alert rules for Prometheus. They assume a scrape job named tfblackbox.
groups:
  - name: tfblackbox
    rules:
      - alert: TfblackboxDown
        expr: up{job="tfblackbox"} == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No state is being recorded on {{ $labels.instance }}"

      - alert: TfblackboxUnhealthy
        expr: tfblackbox_healthy == 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "Writes may go unrecorded on {{ $labels.instance }}; /healthz says why"

      - alert: TfblackboxSourceStale
        expr: time() - tfblackbox_source_last_success_timestamp_seconds > 15 * 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.source }} has not been read for 15 minutes"

      - alert: TfblackboxCaptureSlow
        expr: histogram_quantile(0.9, rate(tfblackbox_capture_lag_seconds_bucket[30m])) > 120
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Versions take over two minutes to be recorded on {{ $labels.instance }}"

      - alert: TfblackboxFindings
        expr: sum without (severity) (tfblackbox_open_findings{severity=~"high|critical"}) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} high or critical findings on {{ $labels.instance }}; run tfblackbox audit"

      - alert: TfblackboxMirrorBehind
        expr: tfblackbox_mirror_lag_seconds > 15 * 60
        labels: { severity: warning }
        annotations:
          summary: "Some history exists only on {{ $labels.instance }}"

      - alert: TfblackboxWebhookDown
        expr: tfblackbox_alert_lag_seconds > 15 * 60
        labels: { severity: warning }
        annotations:
          summary: "Webhook {{ $labels.webhook }} is not taking alerts"

      - alert: TfblackboxReloadFailed
        expr: tfblackbox_config_reload_failed == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} still runs its old configuration, and may not start with the new"
