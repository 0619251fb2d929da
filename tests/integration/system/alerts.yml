rule_files: [../../../packaging/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'spillway_oldest_undrained_seconds{volume="v",brick="h:/b"}', values: 0+60x70}
      - {series: 'spillway_lost_files{volume="v",brick="h:/b"}', values: 0x60 1x10}
    alert_rule_test:
      - {eval_time: 60m, alertname: SpillwayUndrainedTooLong, exp_alerts: []}
      - eval_time: 70m
        alertname: SpillwayUndrainedTooLong
        exp_alerts:
          - exp_labels: {severity: critical, volume: v, brick: "h:/b"}
            exp_annotations: {summary: "A file has been only on h:/b for 1h 10m 0s."}
      - {eval_time: 50m, alertname: SpillwayDataLost, exp_alerts: []}
      - eval_time: 65m
        alertname: SpillwayDataLost
        exp_alerts:
          - exp_labels: {severity: critical, volume: v}
            exp_annotations: {summary: "Volume v has files that cannot be read. Run spillway fsck."}
