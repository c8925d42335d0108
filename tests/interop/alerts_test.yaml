# For `promtool test rules`. In each case a's condition lasts, and b's must raise nothing.
rule_files: [../../docs/examples/alerts.yaml]
evaluation_interval: 15s
tests:
  - interval: 15s
    input_series:
      - { series: 'tollgate_cluster_etcd_up{instance="a"}', values: 0x20 }
      - { series: 'tollgate_cluster_etcd_up{instance="b"}', values: 0x20 }
      - { series: 'tollgate_cluster_etcd_alarm{instance="a"}', values: 0x20 }
      - { series: 'tollgate_cluster_etcd_alarm{instance="b"}', values: 1x20 }
    alert_rule_test:
      - { alertname: TollgateEtcdDown, eval_time: 105s, exp_alerts: [] }
      - alertname: TollgateEtcdDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "a cannot reach etcd, so there can be no failover." }
  - interval: 15s
    input_series:
      - { series: 'tollgate_cluster_etcd_alarm{instance="a"}', values: 1x20 }
      - { series: 'tollgate_cluster_etcd_alarm{instance="b"}', values: 0x20 }
    alert_rule_test:
      - { alertname: TollgateEtcdAlarm, eval_time: 15s, exp_alerts: [] }
      - alertname: TollgateEtcdAlarm
        eval_time: 30s
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "etcd has an alarm and refuses the writes of a, so there can be no failover." }
  - interval: 15s
    input_series:
      - { series: 'tollgate_cluster_follower_lag_seconds{instance="a"}', values: 0.3x20 }
      - { series: 'tollgate_cluster_follower_lag_seconds{instance="b"}', values: 9 9 0.02 9 9 0.02 }
    alert_rule_test:
      - { alertname: TollgateFollowerBehind, eval_time: 45s, exp_alerts: [] }
      - alertname: TollgateFollowerBehind
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "A crash of a would lose more than 250 ms of hits." }
  - interval: 15s
    input_series:
      - { series: 'tollgate_cluster_unreplicated_slots{instance="a"}', values: 1x20 }
      - { series: 'tollgate_cluster_unreplicated_slots{instance="b"}', values: 500x4 0x15 }
    alert_rule_test:
      - { alertname: TollgateSlotsUnreplicated, eval_time: 105s, exp_alerts: [] }
      - alertname: TollgateSlotsUnreplicated
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "The followers of a have no room, so its crash would lose keys." }
  - interval: 15s
    input_series:
      - { series: 'tollgate_cluster_stranded_keys{instance="a"}', values: 1x20 }
      - { series: 'tollgate_cluster_stranded_keys{instance="b"}', values: 500x4 0x15 }
    alert_rule_test:
      - { alertname: TollgateKeysStranded, eval_time: 105s, exp_alerts: [] }
      - alertname: TollgateKeysStranded
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "a holds keys that their owners have no room for, so nobody serves them." }
  - interval: 15s
    input_series:
      - { series: 'tollgate_file_faulty{instance="a", file="/etc/users.toml"}', values: 1x20 }
      - { series: 'tollgate_file_faulty{instance="b", file="/etc/users.toml"}', values: 1 1 0x18 }
    alert_rule_test:
      - { alertname: TollgateReloadFailed, eval_time: 45s, exp_alerts: [] }
      - alertname: TollgateReloadFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, file: /etc/users.toml }
            exp_annotations: { summary: "a refused a change to /etc/users.toml, and would not start with it." }
  - interval: 15s
    input_series:
      - { series: 'tollgate_gateway_jwks_failing{instance="a",jwks="u"}', values: 1x24 }
      - { series: 'tollgate_gateway_jwks_failing{instance="b",jwks="u"}', values: 1x10 0 1x12 }
    alert_rule_test:
      - { alertname: TollgateJwksFailing, eval_time: 285s, exp_alerts: [] }
      - alertname: TollgateJwksFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, jwks: u }
            exp_annotations: { summary: "a cannot fetch u, so tokens with new keys have no claims." }
  - interval: 15s
    input_series:
      - { series: 'tollgate_gateway_clients_kept{instance="a"}', values: 1x20 }
      - { series: 'tollgate_gateway_clients_kept{instance="b"}', values: 1 1 0x18 }
    alert_rule_test:
      - { alertname: TollgateClientsLost, eval_time: 45s, exp_alerts: [] }
      - alertname: TollgateClientsLost
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "The rules service has no clients, so a keeps its old ones. Restore or import them." }
