groups:
  - name: clusterstack
    rules:
      - alert: ClusterStackNoLeader
        expr: max by (shard) (clusterstack_leader) == 0 or absent(clusterstack_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No operator is leading, so no addon is installed or repaired.
      - alert: ClusterStackObjectsStalled
        expr: sum by (kind) (clusterstack_stalled_objects) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Objects need a person. `clusterstack status` says what to do.
      - alert: ClusterStackRolloutStalled
        expr: max by (rollout) (clusterstack_rollout_stalled) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A rollout has stopped. `clusterstack rollout status` says why.
      - alert: ClusterStackClusterNeedsAttention
        expr: max by (workload_cluster) (clusterstack_cluster_needs_attention) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A cluster needs attention. `clusterstack status --problems` says why.
      - alert: ClusterStackAddonsNotReady
        expr: sum by (release) (clusterstack_clusters{ready="false"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Clusters lack some of their addons. `clusterstack status` says why.
      - alert: ClusterStackAddonsUnhealthy
        expr: sum by (release) (clusterstack_clusters{ready="true", healthy="false"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Addons are applied and do not run. See the Healthy condition.
      - alert: ClusterStackPassesFailing
        expr: sum by (kind) (rate(clusterstack_passes_total{result="error"}[10m])) / sum by (kind) (rate(clusterstack_passes_total[10m])) > 0.5
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Most passes fail. See the operator's log.
      - alert: ClusterStackQueueBacklog
        expr: max by (kind) (clusterstack_queue_depth) > 50
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Work is waiting. Raise the concurrency, or add a shard.
      - alert: ClusterStackSourceQuotaLow
        expr: min by (host) (clusterstack_source_quota_remaining) < 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A source's quota is nearly spent. Use a token, or a longer spec.interval.
      - alert: ClusterStackDriftKeepsReturning
        expr: sum(increase(clusterstack_drifted_objects_total{action="repaired"}[20m])) > 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Something else keeps changing addons. See the DriftRepaired events.
      - alert: ClusterStackConnectionsRunningOut
        expr: max(clusterstack_workload_connections / clusterstack_workload_connection_limit) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Further clusters will be polled. Raise the limit of open files, or add a shard.
      - alert: ClusterStackWatchesKeepRestarting
        expr: sum(increase(clusterstack_watch_restarts_total[15m])) / (sum(clusterstack_workload_connections) + 1) > 5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Watches do not last. Look for a proxy or load balancer that ends long requests.
      - alert: ClusterStackRepairsAreSlow
        expr: histogram_quantile(0.9, sum by (le) (rate(clusterstack_repair_duration_seconds_bucket[30m]))) > 10
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Drift stays for more than 10 s. Give the operator more CPU, or add a shard.
