# Every replica of a model reports the same counts, so model rules take the max, never the sum.
groups:
  - name: hedgerow
    rules:
      - alert: HedgerowRebuildStorm
        expr: |
          max by (model) (increase(hedgerow_outcomes_total{outcome="rebuilt"}[10m]))
            / (max by (model) (increase(hedgerow_learned_objects_total[10m])) >= 200)
            > 0.10
          and max by (model) (hedgerow_learned_objects_total) >= 2000
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of objects rebuild a tree in {{ $labels.model }}"
          description: The web page shows which class and rule keep changing, and why.

      # Short by two points and by three standard errors, so that chance alone seldom raises it.
      - alert: HedgerowCoverageUnderPromise
        expr: |
          max by (model) (increase(hedgerow_conformal_hits_total[1h]))
            / (max by (model) (increase(hedgerow_learned_objects_total[1h])) >= 200)
          < max by (model) (hedgerow_promised_coverage_ratio)
            - clamp_min(3 * sqrt(
                max by (model) (hedgerow_promised_coverage_ratio * (1 - hedgerow_promised_coverage_ratio))
                / max by (model) (increase(hedgerow_learned_objects_total[1h]))
              ), 0.02)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Conformal sets of {{ $labels.model }} hold the class only {{ $value | humanizePercentage }} of the time"
          description: Look for drift, new classes, or labels that come very late.

      - alert: HedgerowReplicaLagging
        expr: |
          max by (instance, model) (hedgerow_replica_lag_entries) > 100
          or max by (instance, model) (hedgerow_replica_stale) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} answers for {{ $labels.model }} from an old state"
          description: It is short of CPU, or cannot reach the store.

      # The count lasts as long as the model, so only a rise is news.
      - alert: HedgerowEntryQuarantined
        expr: |
          max by (model) (hedgerow_quarantined_entries)
          > (
            min by (model) (min_over_time(hedgerow_quarantined_entries[1h]))
            and max by (model) (last_over_time(hedgerow_quarantined_entries[1d] offset 1h))
            or 0 * max by (model) (hedgerow_quarantined_entries)
          )
        labels:
          severity: critical
        annotations:
          summary: "A write to {{ $labels.model }} failed, and every server skips it"
          description: The model goes on without it. The server's log has the error; please report it.

      - alert: HedgerowStoreDown
        expr: min by (instance) (hedgerow_store_up) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store"
          description: It still classifies from memory, but learns nothing.
