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

      # The same verdict as the web page's.
      - alert: HedgerowAnswersDegraded
        expr: |
          max by (model) (hedgerow_recent_accuracy_ratio)
          and max by (model) (hedgerow_answers_degraded) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Recent accuracy of {{ $labels.model }} has fallen to {{ $value | humanizePercentage }}"
          description: Look for wrong labels or a changed feature. A saved version can be rolled back to.

      - alert: HedgerowClassDegraded
        expr: max by (model, class) (hedgerow_class_degraded) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }} seldom finds {{ or $labels.class \"one of its later classes\" }}"
          description: Its recall has halved, or is no better than guessing. See hedgerow stats for what it is taken for.

      - alert: HedgerowPromiseBroken
        expr: max by (model) (hedgerow_promise_broken) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Marks of {{ $labels.model }} are wrong more often than its alpha allows"
          description: Look for drift, or for labels that come mostly when an answer was wrong.

      - alert: HedgerowStoreFull
        expr: max by (instance) (hedgerow_store_full) == 1
        labels:
          severity: critical
        annotations:
          summary: "The store of {{ $labels.instance }} is full, and refuses writes"
          description: Give it more room, or delete models or saved versions.

      - alert: HedgerowModelStuck
        expr: max by (instance, model) (hedgerow_model_stuck) == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot load {{ $labels.model }}"
          description: Run hedgerow inspect. If only this server fails, replace it.

      - alert: HedgerowModelLost
        expr: sum by (instance) (increase(hedgerow_host_events_total{event="lost_models"}[1h])) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} found that its store has lost a model"
          description: The server's log names it. Restore a backup, and check that Redis keeps its data.

      - alert: HedgerowTaskFailing
        expr: sum by (instance) (increase(hedgerow_host_events_total{event="task_failures"}[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "Background work failed on {{ $labels.instance }}"
          description: It is tried again. The server's log has the error; please report it.

      - alert: HedgerowServerDown
        expr: up{job="hedgerow"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: It is down or frozen, or refuses Prometheus's token.

      # With service discovery, a server that has gone has no `up` at all.
      - alert: HedgerowNoServer
        expr: absent(up{job="hedgerow"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Prometheus knows of no Hedgerow server
          description: Every server has gone, or the scrape job is not named hedgerow.
