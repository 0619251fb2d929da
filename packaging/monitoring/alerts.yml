# Prometheus's rules for `spillway metrics`. docs/guide/troubleshooting.md says what to do about each.
groups:
  - name: spillway
    rules:
      - alert: SpillwayUndrainedTooLong
        # One period, by default.
        expr: spillway_oldest_undrained_seconds > 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A file has been only on {{ $labels.brick }} for {{ $value | humanizeDuration }}."
      - alert: SpillwayDataLost
        expr: >-
          max by (volume) (spillway_lost_files > 0 or spillway_unreadable_files > 0
          or spillway_resilience_lost_chunks > 0)
        labels: {severity: critical}
        annotations:
          summary: "Volume {{ $labels.volume }} has files that cannot be read. Run spillway fsck."
      - alert: SpillwayConflicts
        expr: max by (volume) (spillway_conflicting_files) > 0
        labels: {severity: warning}
        annotations:
          summary: "Files of volume {{ $labels.volume }} were also changed on the PFS. Run spillway status."
      - alert: SpillwayUnhealthy
        expr: spillway_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Volume {{ $labels.volume }} has a problem. Run spillway status."
      - alert: SpillwayWritesStalled
        expr: rate(spillway_stall_seconds_total[10m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Writes keep waiting for room on {{ $labels.brick }}. Run spillway plan."
      - alert: SpillwayMetricsStale
        expr: time() - spillway_collected_timestamp_seconds > 300 or absent(spillway_collected_timestamp_seconds)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Spillway's metrics are not being collected."
