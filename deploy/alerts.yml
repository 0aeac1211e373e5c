# Prometheus rules for one deployment, with every process scraped. See docs/monitoring.md.
groups:
  - name: devir
    rules:
      - alert: DevirPartMissing
        # A service whose processes are all gone has no series, so each is named.
        expr: |
          label_replace(absent(devir_active{part="gateway"} == 1), "part", "gateway", "", "")
          or label_replace(absent(devir_active{part="policy-checker"} == 1), "part", "policy-checker", "", "")
          or label_replace(absent(devir_active{part="capacity-tracker"} == 1), "part", "capacity-tracker", "", "")
          or label_replace(absent(devir_active{part="approval-router"} == 1), "part", "approval-router", "", "")
          or label_replace(absent(devir_active{part="audit-writer"} == 1), "part", "audit-writer", "", "")
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.part }} is at work.

      - alert: DevirStreamDown
        expr: devir_stream_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The stream does not answer {{ $labels.instance }}. Check the NATS servers.

      - alert: DevirCommitsFailing
        expr: rate(devir_commits_total{result="failed"}[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Writes from {{ $labels.instance }} keep failing. Its log has the cause, such as a full disk.

      - alert: DevirLagging
        expr: devir_lag_events > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value }} events behind the stream."

      - alert: DevirAskUnanswered
        expr: devir_oldest_ask_age_seconds > 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: An ask has waited for {{ $value | humanizeDuration }}. `devir status` says for whom.

      - alert: DevirChannelFailing
        expr: devir_notification_channels_failing > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Notifications by {{ $labels.type }} are not getting through. `devir status` says why, and for whom.

      - alert: DevirQueueStalled
        expr: |
          sum(devir_queue_depth) > 0
          unless sum(rate(devir_stage_duration_seconds_count{stage="running"}[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Jobs are queued, and no attempt has ended for 15 minutes. Check the workers.

      - alert: DevirCallersSlowed
        expr: sum(rate(devir_slow_down_total[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A caller keeps running into its limits.

      - alert: DevirPanicked
        expr: sum(increase(devir_panics_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Devir recovered from a panic. Report the stack from its log as a bug.
