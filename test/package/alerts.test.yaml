# For `promtool test rules`. Each case shows an alert firing, beside a series that must not fire it.
rule_files: [../../deploy/chart/files/alerts.yaml]

tests:
  - name: one replica that is up is enough
    interval: 1m
    input_series:
      - { series: 'evenkeel_temporal_up{instance="a"}', values: 0x30 }
      - { series: 'evenkeel_temporal_up{instance="b"}', values: 1x10 0x20 }
      - { series: 'evenkeel_unconverged_up{instance="a"}', values: 0x30 }
      - { series: 'evenkeel_unconverged_up{instance="b"}', values: 1x10 0x20 }
      - { series: 'evenkeel_watch_up{instance="a", resource="secrets"}', values: 0x30 }
      - { series: 'evenkeel_watch_up{instance="b", resource="secrets"}', values: 1x10 0x20 }
    alert_rule_test:
      - { alertname: EvenkeelDown, eval_time: 20m }
      - { alertname: EvenkeelCannotListRuns, eval_time: 25m }
      - { alertname: EvenkeelCannotReachTemporal, eval_time: 10m }
      - { alertname: EvenkeelWatchDown, eval_time: 10m }
      - alertname: EvenkeelCannotReachTemporal
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No replica gets an answer from Temporal, so all changes but those of endpoints wait. Run "evenkeel doctor".
      - alertname: EvenkeelWatchDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, resource: secrets }
            exp_annotations: { summary: 'No replica is watching secrets, so changes to them are missed.' }

  - name: a release in shadow mode does not stand in for one that has gone
    interval: 1m
    input_series:
      - { series: 'up{job="evenkeel-shadow-metrics"}', values: 1x30 }
      - { series: 'evenkeel_temporal_up{job="evenkeel-metrics"}', values: 1x10 stale }
    alert_rule_test:
      - alertname: EvenkeelDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: 'No Evenkeel process is up, so no change is being applied.' }

  - name: a visibility store that is down is not an outage of Temporal
    interval: 1m
    input_series:
      - { series: evenkeel_temporal_up, values: 1x30 }
      - { series: evenkeel_unconverged_up, values: 0x30 }
    alert_rule_test:
      - { alertname: EvenkeelCannotReachTemporal, eval_time: 20m }
      - alertname: EvenkeelCannotListRuns
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Temporal cannot list runs. Changes are applied, but the alerts about objects see an old list.

  - name: a queue that empties now and then is healthy
    interval: 1m
    input_series:
      - { series: 'evenkeel_wake_queue_length{instance="a"}', values: 1+1x12 }
      - { series: 'evenkeel_wake_queue_length{instance="b"}', values: 9 9 0 9 9 0 9 9 0 9 9 0 9 }
    alert_rule_test:
      - alertname: EvenkeelWakesNotAccepted
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: a sees changes faster than Temporal accepts them. }

  - name: each state has its own alert, once for all replicas and reasons
    interval: 1m
    input_series:
      - series: evenkeel_unconverged_oldest_seconds{instance="a", kind="Ingress", state="Blocked", reason="A"}
        values: 0+60x30
      - series: evenkeel_unconverged_oldest_seconds{instance="b", kind="Ingress", state="Retrying", reason="B"}
        values: 0+60x30
      - series: evenkeel_unconverged_oldest_seconds{kind="GatewayProxy", state="Blocked", reason="DeletionsHeld"}
        values: 0+60x30
      - series: evenkeel_unconverged_objects{kind="GatewayProxy", state="Blocked", reason="DeletionsHeld"}
        values: 1x30
      - series: evenkeel_unconverged_objects{kind="Ingress", state="Blocked", reason="A"}
        values: 1x30
      - series: evenkeel_unconverged_oldest_seconds{kind="AzureMachinePool", state="Paused", reason="Paused"}
        values: 85500+60x30
      - series: evenkeel_unconverged_oldest_seconds{controller="ingress", kind="Sweep", state="Reconciling"}
        values: 0+60x30
    alert_rule_test:
      - { alertname: EvenkeelNotConverging, eval_time: 14m }
      - { alertname: EvenkeelLeftWaiting, eval_time: 14m }
      - { alertname: EvenkeelRunsNotServed, eval_time: 14m }
      - alertname: EvenkeelNotConverging
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, kind: Ingress }
            exp_annotations: { summary: Some Ingress has been failing for over 15 minutes. Run "evenkeel status". }
      - alertname: EvenkeelDeletionsHeld
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, kind: GatewayProxy, reason: DeletionsHeld }
            exp_annotations:
              summary: The deletion guard holds a change to a GatewayProxy. Undo it, or run "evenkeel approve".
      - alertname: EvenkeelLeftWaiting
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: info, kind: AzureMachinePool, state: Paused }
            exp_annotations: { summary: 'Some AzureMachinePool is Paused, and has not converged for over a day.' }
      - alertname: EvenkeelRunsNotServed
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical, controller: ingress, state: Reconciling }
            exp_annotations:
              summary: A run of ingress has not finished a pass in 10 minutes. Check that workers are polling.

  - name: slow changes count, and slow sweeps do not
    interval: 1m
    input_series:
      - { series: 'evenkeel_convergence_seconds_bucket{controller="ingress", le="60"}', values: 0+5x40 }
      - { series: 'evenkeel_convergence_seconds_bucket{controller="ingress", le="300"}', values: 0+10x40 }
      - { series: 'evenkeel_convergence_seconds_bucket{controller="ingress", le="+Inf"}', values: 0+10x40 }
      - { series: 'evenkeel_convergence_seconds_bucket{controller="other", kind="Sweep", le="60"}', values: 0x40 }
      - { series: 'evenkeel_convergence_seconds_bucket{controller="other", kind="Sweep", le="300"}', values: 0+1x40 }
      - { series: 'evenkeel_convergence_seconds_bucket{controller="other", kind="Sweep", le="+Inf"}', values: 0+1x40 }
    alert_rule_test:
      - alertname: EvenkeelSlowConvergence
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, controller: ingress }
            exp_annotations: { summary: One change in ten takes ingress over a minute. }

  - name: one failed workflow task is not a pattern
    interval: 1m
    input_series:
      - { series: 'temporal_workflow_task_execution_failed_total{workflow_type="sweep"}', values: 0+1x20 }
      - { series: 'temporal_workflow_task_execution_failed_total{workflow_type="reconcileIngress"}', values: 0 1x19 }
    alert_rule_test:
      - alertname: EvenkeelWorkflowTasksFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, workflow_type: sweep }
            exp_annotations: { summary: Workflow code keeps failing in sweep. Read the workers' logs. }
