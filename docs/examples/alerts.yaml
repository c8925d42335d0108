# For Prometheus: name this file in `rule_files`.
groups:
  - name: tollgate
    rules:
      - alert: TollgateFallingBack
        expr: sum by (policy) (rate(tollgate_gateway_fallbacks_total[2m])) > 0
        for: 3m
        labels: { severity: critical }
        annotations: { summary: "Gateways cannot reach the store, and the {{ $labels.policy }} policy is deciding." }
      - alert: TollgateStoreRefuses
        expr: rate(tollgate_gateway_store_errors_total[2m]) > 0
        for: 3m
        labels: { severity: critical }
        annotations: { summary: "The store refuses {{ $labels.instance }}, as for a wrong password." }
      - alert: TollgateStoreSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(tollgate_gateway_store_latency_seconds_bucket[5m]))) > 0.005
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Calls to the store take over 5 ms at p99." }
      - alert: TollgateRulesFaulty
        expr: tollgate_gateway_rules_faulty == 1
        for: 1m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} refused a change, and has older rules." }
      - alert: TollgateRulesServiceDown
        expr: tollgate_gateway_rules_service_up == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} cannot hear of changes to rules and plans." }
      - alert: TollgateClientsLost
        expr: tollgate_gateway_clients_kept == 1
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "The rules service has no clients, so {{ $labels.instance }} keeps its old ones. Restore or import them." }
      - alert: TollgateJwksFailing
        expr: tollgate_gateway_jwks_failing == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} cannot fetch {{ $labels.jwks }}, so tokens with new keys have no claims." }
      - alert: TollgateMemoryNearCap
        expr: tollgate_memory_used_bytes / tollgate_memory_max_bytes > 0.9
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} will soon evict keys." }
      - alert: TollgateEvicting
        expr: rate(tollgate_evicted_keys_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} is evicting keys, whose clients start afresh." }
      - alert: TollgateRejectingConnections
        expr: rate(tollgate_connections_rejected_total[2m]) > 0
        for: 3m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} is turning connections away." }
      - alert: TollgateSnapshotsFailing
        expr: rate(tollgate_snapshots_total{outcome="failed"}[2m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} cannot save, so a restart would lose usage." }
      - alert: TollgateEtcdDown
        expr: tollgate_cluster_etcd_up == 0 unless tollgate_cluster_etcd_alarm == 1
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} cannot reach etcd, so there can be no failover." }
      - alert: TollgateEtcdAlarm
        expr: tollgate_cluster_etcd_alarm == 1
        for: 30s
        labels: { severity: critical }
        annotations: { summary: "etcd has an alarm and refuses the writes of {{ $labels.instance }}, so there can be no failover." }
      - alert: TollgateFollowerBehind
        expr: tollgate_cluster_follower_lag_seconds > 0.25
        for: 1m
        labels: { severity: warning }
        annotations: { summary: "A crash of {{ $labels.instance }} would lose more than 250 ms of hits." }
      - alert: TollgateSlotsUnreplicated
        expr: tollgate_cluster_unreplicated_slots > 0
        for: 2m
        labels: { severity: warning }
        annotations: { summary: "The followers of {{ $labels.instance }} have no room, so its crash would lose keys." }
      - alert: TollgateKeysStranded
        expr: tollgate_cluster_stranded_keys > 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.instance }} holds keys that their owners have no room for, so nobody serves them." }
      - alert: TollgateReloadFailed
        expr: tollgate_file_faulty == 1
        for: 1m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} refused a change to {{ $labels.file }}, and would not start with it." }
