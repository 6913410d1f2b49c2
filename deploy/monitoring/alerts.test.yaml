# promtool test rules alerts.test.yaml
rule_files: [../chart/files/alerts.yaml]
tests:
  - name: a sound fleet raises nothing
    interval: 1m
    input_series:
      - {series: 'clusterstack_leader{shard="all"}', values: 1x90}
      - {series: 'clusterstack_stalled_objects{kind="ClusterAddon"}', values: 0x90}
      - {series: 'clusterstack_rollout_stalled{rollout="a/b"}', values: 0x90}
      - {series: 'clusterstack_clusters{release="a",ready="true",healthy="true"}', values: 9x90}
      - {series: 'clusterstack_passes_total{kind="ClusterAddon",result="success"}', values: 0+9x90}
      - {series: 'clusterstack_passes_total{kind="ClusterAddon",result="error"}', values: 0+1x90}
      - {series: 'clusterstack_queue_depth{kind="ClusterAddon"}', values: 3x90}
      - {series: 'clusterstack_source_quota_remaining{host="h"}', values: 4000x90}
      - {series: 'clusterstack_drifted_objects_total{action="repaired"}', values: 0x5 9x85}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 80m, exp_samples: []}
  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'clusterstack_leader{shard="all"}', values: 0x90}
      - {series: 'clusterstack_stalled_objects{kind="ClusterAddon"}', values: 1x90}
      - {series: 'clusterstack_rollout_stalled{rollout="a/b"}', values: 1x90}
      - {series: 'clusterstack_cluster_needs_attention{workload_cluster="a/prod",reason="Unhealthy"}', values: 1x70 stale}
      - {series: 'clusterstack_cluster_needs_attention{workload_cluster="a/prod",reason="ClusterUnreachable"}', values: _x71 1x19}
      - {series: 'clusterstack_clusters{release="a",ready="false",healthy="false"}', values: 1x90}
      - {series: 'clusterstack_clusters{release="b",ready="true",healthy="false"}', values: 1x90}
      - {series: 'clusterstack_passes_total{kind="ClusterAddon",result="success"}', values: 0+1x90}
      - {series: 'clusterstack_passes_total{kind="ClusterAddon",result="error"}', values: 0+9x90}
      - {series: 'clusterstack_queue_depth{kind="ClusterAddon"}', values: 80x90}
      - {series: 'clusterstack_source_quota_remaining{host="h"}', values: 2x90}
      - {series: 'clusterstack_drifted_objects_total{action="repaired"}', values: 0+1x90}
    alert_rule_test:
      - alertname: ClusterStackNoLeader
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: critical, shard: all}
            exp_annotations:
              summary: No operator is leading, so no addon is installed or repaired.
      - alertname: ClusterStackObjectsStalled
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, kind: ClusterAddon}
            exp_annotations:
              summary: Objects need a person. `clusterstack status` says what to do.
      - alertname: ClusterStackClusterNeedsAttention
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, workload_cluster: a/prod}
            exp_annotations:
              summary: A cluster needs attention. `clusterstack status --problems` says why.
      - alertname: ClusterStackAddonsNotReady
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, release: a}
            exp_annotations:
              summary: Clusters lack some of their addons. `clusterstack status` says why.
      - alertname: ClusterStackAddonsUnhealthy
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, release: b}
            exp_annotations:
              summary: Addons are applied and do not run. See the Healthy condition.
      - alertname: ClusterStackPassesFailing
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, kind: ClusterAddon}
            exp_annotations:
              summary: Most passes fail. See the operator's log.
      - alertname: ClusterStackQueueBacklog
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, kind: ClusterAddon}
            exp_annotations:
              summary: Work is waiting. Raise the concurrency, or add a shard.
      - alertname: ClusterStackSourceQuotaLow
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, host: h}
            exp_annotations:
              summary: A source's quota is nearly spent. Use a token, or a longer spec.interval.
      - alertname: ClusterStackDriftKeepsReturning
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Something else keeps changing addons. See the DriftRepaired events.
      - alertname: ClusterStackRolloutStalled
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: warning, rollout: a/b}
            exp_annotations:
              summary: A rollout has stopped. `clusterstack rollout status` says why.
