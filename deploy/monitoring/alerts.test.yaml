# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a storm fires once, though two replicas report it; calm, quiet and young models do not
    interval: 1m
    input_series:
      - {series: 'hedgerow_learned_objects_total{model="storm",instance="a"}', values: 5000+100x40}
      - {series: 'hedgerow_learned_objects_total{model="storm",instance="b"}', values: 5000+100x40}
      - {series: 'hedgerow_outcomes_total{model="storm",instance="a",outcome="rebuilt"}', values: 0+25x40}
      - {series: 'hedgerow_outcomes_total{model="storm",instance="b",outcome="rebuilt"}', values: 0+25x40}
      - {series: 'hedgerow_learned_objects_total{model="calm"}', values: 5000+100x40}
      - {series: 'hedgerow_outcomes_total{model="calm",outcome="rebuilt"}', values: 0+5x40}
      - {series: 'hedgerow_outcomes_total{model="calm",outcome="covered"}', values: 0+95x40}
      - {series: 'hedgerow_learned_objects_total{model="quiet"}', values: 5000+2x40}
      - {series: 'hedgerow_outcomes_total{model="quiet",outcome="rebuilt"}', values: 0+1x40}
      - {series: 'hedgerow_learned_objects_total{model="young"}', values: 0+40x40}
      - {series: 'hedgerow_outcomes_total{model="young",outcome="rebuilt"}', values: 0+20x40}
    alert_rule_test:
      - {alertname: HedgerowRebuildStorm, eval_time: 9m}
      - alertname: HedgerowRebuildStorm
        eval_time: 30m
        exp_alerts:
          - exp_labels: {model: storm, severity: warning}
            exp_annotations:
              summary: 25% of objects rebuild a tree in storm
              description: The web page shows which class and rule keep changing, and why.

  - name: coverage fires when well short, but not when close or within chance
    interval: 1m
    input_series:
      - {series: 'hedgerow_learned_objects_total{model="short"}', values: 0+1000x100}
      - {series: 'hedgerow_conformal_hits_total{model="short"}', values: 0+850x100}
      - {series: 'hedgerow_promised_coverage_ratio{model="short"}', values: 0.95x100}
      - {series: 'hedgerow_learned_objects_total{model="close"}', values: 0+1000x100}
      - {series: 'hedgerow_conformal_hits_total{model="close"}', values: 0+940x100}
      - {series: 'hedgerow_promised_coverage_ratio{model="close"}', values: 0.95x100}
      - {series: 'hedgerow_learned_objects_total{model="few"}', values: 0+4x100}
      - {series: 'hedgerow_conformal_hits_total{model="few"}', values: 0+3x100}
      - {series: 'hedgerow_promised_coverage_ratio{model="few"}', values: 0.8x100}
    alert_rule_test:
      - alertname: HedgerowCoverageUnderPromise
        eval_time: 90m
        exp_alerts:
          - exp_labels: {model: short, severity: warning}
            exp_annotations:
              summary: Conformal sets of short hold the class only 85% of the time
              description: Look for drift, new classes, or labels that come very late.

  - name: lasting lag or staleness fires for that server; a burst does not
    interval: 1m
    input_series:
      - {series: 'hedgerow_replica_lag_entries{model="m",instance="slow"}', values: 500x10}
      - {series: 'hedgerow_replica_lag_entries{model="m",instance="burst"}', values: 0 0 0 0 0 900 900 900 0}
      - {series: 'hedgerow_replica_stale{model="m",instance="burst"}', values: 0x10}
      - {series: 'hedgerow_replica_stale{model="m",instance="cut"}', values: 1x10}
    alert_rule_test:
      - alertname: HedgerowReplicaLagging
        eval_time: 7m
        exp_alerts:
          - exp_labels: {model: m, instance: slow, severity: warning}
            exp_annotations:
              summary: slow answers for m from an old state
              description: It is short of CPU, or cannot reach the store.
          - exp_labels: {model: m, instance: cut, severity: warning}
            exp_annotations:
              summary: cut answers for m from an old state
              description: It is short of CPU, or cannot reach the store.

  - name: a quarantine fires for an hour, even at the first scrape; a new replica does not renew it
    interval: 1m
    input_series:
      - {series: 'hedgerow_quarantined_entries{model="clean",instance="a"}', values: 0x200}
      - {series: 'hedgerow_quarantined_entries{model="old",instance="a"}', values: 2x200}
      - {series: 'hedgerow_quarantined_entries{model="old",instance="b"}', values: _x100 2x100}
      - {series: 'hedgerow_quarantined_entries{model="hit",instance="a"}', values: 0x100 1x100}
      - {series: 'hedgerow_quarantined_entries{model="new",instance="a"}', values: _x100 1x100}
    alert_rule_test:
      - {alertname: HedgerowEntryQuarantined, eval_time: 90m}
      - alertname: HedgerowEntryQuarantined
        eval_time: 110m
        exp_alerts:
          - exp_labels: {model: hit, severity: critical}
            exp_annotations:
              summary: A write to hit failed, and every server skips it
              description: The model goes on without it. The server's log has the error; please report it.
          - exp_labels: {model: new, severity: critical}
            exp_annotations:
              summary: A write to new failed, and every server skips it
              description: The model goes on without it. The server's log has the error; please report it.
      - {alertname: HedgerowEntryQuarantined, eval_time: 180m}

  - name: a store out of reach fires after a minute
    interval: 1m
    input_series:
      - {series: 'hedgerow_store_up{instance="a"}', values: 1 1 0 0 0}
      - {series: 'hedgerow_store_up{instance="b"}', values: 1x4}
    alert_rule_test:
      - {alertname: HedgerowStoreDown, eval_time: 2m}
      - alertname: HedgerowStoreDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: a cannot reach its store
              description: It still classifies from memory, but learns nothing.
