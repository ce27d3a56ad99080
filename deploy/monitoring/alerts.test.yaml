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

  - name: fallen accuracy fires if it lasts; a dip or a task that was always hard does not
    interval: 1m
    input_series:
      - {series: 'hedgerow_answers_degraded{model="fallen"}', values: 1x30}
      - {series: 'hedgerow_recent_accuracy_ratio{model="fallen"}', values: 0.5x30}
      - {series: 'hedgerow_answers_degraded{model="dip"}', values: 0x10 1x10 0x10}
      - {series: 'hedgerow_recent_accuracy_ratio{model="dip"}', values: 0.7x30}
      - {series: 'hedgerow_answers_degraded{model="hard"}', values: 0x30}
      - {series: 'hedgerow_recent_accuracy_ratio{model="hard"}', values: 0.4x30}
    alert_rule_test:
      - {alertname: HedgerowAnswersDegraded, eval_time: 10m}
      - alertname: HedgerowAnswersDegraded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {model: fallen, severity: warning}
            exp_annotations:
              summary: Recent accuracy of fallen has fallen to 50%
              description: Look for wrong labels or a changed feature. A saved version can be rolled back to.

  - name: a dead class and a broken promise fire if they last
    interval: 1m
    input_series:
      - {series: 'hedgerow_class_degraded{model="cards", class="fraud"}', values: 1x30}
      - {series: 'hedgerow_class_degraded{model="cards", class="genuine"}', values: 0x30}
      - {series: 'hedgerow_promise_broken{model="cards"}', values: 1x30}
      - {series: 'hedgerow_promise_broken{model="brief"}', values: 1x5 0x25}
    alert_rule_test:
      - {alertname: HedgerowClassDegraded, eval_time: 10m}
      - alertname: HedgerowClassDegraded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {model: cards, class: fraud, severity: warning}
            exp_annotations:
              summary: cards seldom finds fraud
              description: Its recall has halved, or is no better than guessing. See hedgerow stats for what it is taken for.
      - alertname: HedgerowPromiseBroken
        eval_time: 20m
        exp_alerts:
          - exp_labels: {model: cards, severity: warning}
            exp_annotations:
              summary: Marks of cards are wrong more often than its alpha allows
              description: Look for drift, or for labels that come mostly when an answer was wrong.

  - name: a full store fires at once, and a stuck model if it stays stuck
    interval: 1m
    input_series:
      - {series: 'hedgerow_store_full{instance="a"}', values: 0 0 0 1}
      - {series: 'hedgerow_store_full{instance="b"}', values: 0x3}
      - {series: 'hedgerow_model_stuck{instance="a",model="m"}', values: 0 1 1 1}
      - {series: 'hedgerow_model_stuck{instance="b",model="m"}', values: 0 0 0 1}
    alert_rule_test:
      - {alertname: HedgerowStoreFull, eval_time: 2m}
      - alertname: HedgerowStoreFull
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: The store of a is full, and refuses writes
              description: Give it more room, or delete models or saved versions.
      - alertname: HedgerowModelStuck
        eval_time: 3m
        exp_alerts:
          - exp_labels: {instance: a, model: m, severity: critical}
            exp_annotations:
              summary: a cannot load m
              description: Run hedgerow inspect. If only this server fails, replace it.

  - name: a lost model and a failed task fire for a while
    interval: 1m
    input_series:
      - {series: 'hedgerow_host_events_total{instance="a",event="lost_models"}', values: 0x5 1x90}
      - {series: 'hedgerow_host_events_total{instance="b",event="task_failures"}', values: 0x5 3x90}
      - {series: 'hedgerow_host_events_total{instance="c",event="loads"}', values: 0+1x95}
    alert_rule_test:
      - alertname: HedgerowModelLost
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: a found that its store has lost a model
              description: The server's log names it. Restore a backup, and check that Redis keeps its data.
      - alertname: HedgerowTaskFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: b, severity: warning}
            exp_annotations:
              summary: Background work failed on b
              description: It is tried again. The server's log has the error; please report it.
      - {alertname: HedgerowModelLost, eval_time: 90m}
      - {alertname: HedgerowTaskFailing, eval_time: 30m}

  - name: a server that is down fires, and so does having none; a restart does not
    interval: 1m
    input_series:
      - {series: 'up{job="hedgerow",instance="down"}', values: 1 0x5 stale}
      - {series: 'up{job="hedgerow",instance="restarted"}', values: 1 1 1 1 0 1 1 stale}
      - {series: 'up{job="other",instance="x"}', values: 0x20}
    alert_rule_test:
      - alertname: HedgerowServerDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: hedgerow, instance: down, severity: critical}
            exp_annotations:
              summary: down does not answer
              description: It is down or frozen, or refuses Prometheus's token.
      - {alertname: HedgerowNoServer, eval_time: 6m}
      - alertname: HedgerowNoServer
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: hedgerow, severity: critical}
            exp_annotations:
              summary: Prometheus knows of no Hedgerow server
              description: Every server has gone, or the scrape job is not named hedgerow.
