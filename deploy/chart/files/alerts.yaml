# Prometheus alert rules. docs/monitoring.md says what to do about each.
# Every replica reports the whole cluster's unconverged objects, so those gauges take the maximum and never the sum.
groups:
  - name: evenkeel
    rules:
      # Shadow mode applies nothing, and does not export this metric.
      - alert: EvenkeelDown
        expr: absent(evenkeel_temporal_up)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No Evenkeel process is up, so no change is being applied.

      - alert: EvenkeelCannotReachTemporal
        expr: max without (instance, pod) (evenkeel_temporal_up) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica gets an answer from Temporal, so all changes but those of endpoints wait. Run "evenkeel doctor".

      - alert: EvenkeelCannotListRuns
        expr: |
          max without (instance, pod) (evenkeel_unconverged_up) == 0
          and max without (instance, pod) (evenkeel_temporal_up) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Temporal cannot list runs. Changes are applied, but the alerts about objects see an old list.

      - alert: EvenkeelWakesNotAccepted
        expr: min_over_time(evenkeel_wake_queue_length[5m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} sees changes faster than Temporal accepts them.'

      - alert: EvenkeelWatchDown
        expr: max without (instance, pod) (evenkeel_watch_up) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica is watching {{ $labels.resource }}, so changes to them are missed.

      - alert: EvenkeelRunsNotServed
        expr: max without (instance, pod, kind, reason) (evenkeel_unconverged_oldest_seconds{state="Reconciling"}) > 600
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A run of {{ $labels.controller }} has not finished a pass in 10 minutes. Check that workers are polling.

      - alert: EvenkeelDeletionsHeld
        expr: max without (instance, pod, state) (evenkeel_unconverged_objects{reason="DeletionsHeld"}) > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: The deletion guard holds a change to a {{ $labels.kind }}. Undo it, or run "evenkeel approve".

      - alert: EvenkeelNotConverging
        expr: |
          max without (instance, pod, state, reason) (
            evenkeel_unconverged_oldest_seconds{state=~"Blocked|Retrying", reason!="DeletionsHeld"}
          ) > 900
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: Some {{ $labels.kind }} has been failing for over 15 minutes. Run "evenkeel status".

      - alert: EvenkeelLeftWaiting
        expr: |
          max without (instance, pod, reason) (
            evenkeel_unconverged_oldest_seconds{state=~"Paused|Waiting", reason!="DeletionsHeld"}
          ) > 86400
        for: 5m
        labels: { severity: info }
        annotations:
          summary: Some {{ $labels.kind }} is {{ $labels.state }}, and has not converged for over a day.

      - alert: EvenkeelSlowConvergence
        expr: |
          histogram_quantile(0.9, sum without (instance, pod, kind) (
            rate(evenkeel_convergence_seconds_bucket{kind!="Sweep"}[10m])
          )) > 60
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: One change in ten takes {{ $labels.controller }} over a minute.

      - alert: EvenkeelWorkflowTasksFailing
        expr: sum without (instance, pod) (rate(temporal_workflow_task_execution_failed_total[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Workflow code keeps failing in {{ $labels.workflow_type }}. Read the workers' logs.
