# For `promtool test rules`. Series have a sample a minute. The namespace `well` is just inside each threshold.
rule_files: [../../deploy/helm/casework/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a service is down when its last replica fails or goes, and not before
    interval: 1m
    input_series:
      - {series: 'up{namespace="ill", job="casework-checks", instance="a"}', values: 1x4 0x20}
      - {series: 'up{namespace="ill", job="casework-executor", instance="a"}', values: 1x4 stale}
      - {series: 'up{namespace="well", job="casework-executor", instance="a"}', values: 1x4 0x20}
      - {series: 'up{namespace="well", job="casework-executor", instance="b"}', values: 1x25}
      - {series: 'up{namespace="well", job="other"}', values: 0x25}
    alert_rule_test:
      - {alertname: CaseworkServiceDown, eval_time: 6m}
      - alertname: CaseworkServiceDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {namespace: ill, job: casework-checks, severity: critical}
            exp_annotations:
              summary: No replica of casework-checks is up.
              description: &down Look at its pods' events and logs, and check that Prometheus may reach the admin port.
          - exp_labels: {namespace: ill, job: casework-executor, severity: critical}
            exp_annotations: {summary: No replica of casework-executor is up., description: *down}

  - name: errors, overload and conflicts alert, and other refusals do not
    interval: 1m
    input_series:
      - {series: 'casework_inputs_total{namespace="ill", result="committed"}', values: 0+95x30}
      - {series: 'casework_inputs_total{namespace="ill", result="error"}', values: 0+5x30}
      - {series: 'casework_refusals_total{namespace="ill", code="overloaded"}', values: 0+12x30}
      - {series: 'casework_conflicts_total{namespace="ill"}', values: 0+60x30}
      - {series: 'casework_inputs_total{namespace="well", result="refused"}', values: 0+99x30}
      - {series: 'casework_inputs_total{namespace="well", result="error"}', values: 0+1x30}
      - {series: 'casework_refusals_total{namespace="well", code="overloaded"}', values: 0+5x30}
      - {series: 'casework_refusals_total{namespace="well", code="not_found"}', values: 0+99x30}
      - {series: 'casework_conflicts_total{namespace="well"}', values: 0+40x30}
    alert_rule_test:
      - {alertname: CaseworkWritesFailing, eval_time: 4m}
      - alertname: CaseworkWritesFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {namespace: ill, severity: critical}
            exp_annotations:
              summary: 5% of commands and facts end in an error.
              description: PostgreSQL, the projector, the checks or a hook is down or slow. The executor's log says which.
      - {alertname: CaseworkOverloaded, eval_time: 9m}
      - alertname: CaseworkOverloaded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: ill, severity: warning}
            exp_annotations:
              summary: Callers are being told to come back later.
              description: A queue is full. Look for a slow step or hook, or for many writes to one case.
      - {alertname: CaseworkManyConflicts, eval_time: 14m}
      - alertname: CaseworkManyConflicts
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: ill, severity: warning}
            exp_annotations:
              summary: Writes often lose the race for their case.
              description: Several executors are writing the same cases. Nothing is lost, but the work is done again.

  - name: slow commits and late timers alert, and a slow check does not
    interval: 1m
    input_series:
      - {series: 'casework_step_duration_seconds_bucket{namespace="ill", step="commit", le="0.25"}', values: 0+95x20}
      - {series: 'casework_step_duration_seconds_bucket{namespace="ill", step="commit", le="1"}', values: 0+100x20}
      - {series: 'casework_step_duration_seconds_bucket{namespace="ill", step="commit", le="+Inf"}', values: 0+100x20}
      - {series: 'casework_step_duration_seconds_bucket{namespace="well", step="commit", le="0.25"}', values: 0+99x20}
      - {series: 'casework_step_duration_seconds_bucket{namespace="well", step="commit", le="1"}', values: 0+99x20}
      - {series: 'casework_step_duration_seconds_bucket{namespace="well", step="commit", le="+Inf"}', values: 0+99x20}
      - {series: 'casework_step_duration_seconds_bucket{namespace="well", step="check", le="0.25"}', values: 0x20}
      - {series: 'casework_step_duration_seconds_bucket{namespace="well", step="check", le="1"}', values: 0+99x20}
      - {series: 'casework_step_duration_seconds_bucket{namespace="well", step="check", le="+Inf"}', values: 0+99x20}
      - {series: 'casework_timer_lag_seconds_bucket{namespace="ill", le="30"}', values: 0+80x20}
      - {series: 'casework_timer_lag_seconds_bucket{namespace="ill", le="300"}', values: 0+100x20}
      - {series: 'casework_timer_lag_seconds_bucket{namespace="ill", le="+Inf"}', values: 0+100x20}
      - {series: 'casework_timer_lag_seconds_bucket{namespace="well", le="30"}', values: 0+95x20}
      - {series: 'casework_timer_lag_seconds_bucket{namespace="well", le="300"}', values: 0+100x20}
      - {series: 'casework_timer_lag_seconds_bucket{namespace="well", le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - {alertname: CaseworkCommitsSlow, eval_time: 9m}
      - alertname: CaseworkCommitsSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {namespace: ill, severity: warning}
            exp_annotations:
              summary: The slowest 1% of commits take over 250 ms.
              description: Look at PostgreSQL's disk, locks and synchronous replicas.
      - {alertname: CaseworkTimersLate, eval_time: 9m}
      - alertname: CaseworkTimersLate
        eval_time: 15m
        exp_alerts:
          - exp_labels: {namespace: ill, severity: warning}
            exp_annotations:
              summary: Timers fire over 30 seconds late.
              description: Background work runs behind commands, so the executors or PostgreSQL are short of capacity.

  - name: a backlog alerts, and is not added up over the executors that report it
    interval: 1m
    input_series:
      - {series: 'casework_backlog{namespace="ill", instance="a", kind="due_timers"}', values: 150x70}
      - {series: 'casework_backlog{namespace="ill", instance="a", kind="incidents"}', values: 2x70}
      - {series: 'casework_backlog{namespace="ill", instance="b", kind="incidents"}', values: 2x70}
      - {series: 'casework_backlog{namespace="ill", instance="a", kind="overdue_tasks"}', values: 3x70}
      - {series: 'casework_job_oldest_age_seconds{namespace="ill", instance="a"}', values: 900x70}
      - {series: 'casework_backlog{namespace="well", instance="a", kind="due_timers"}', values: 100x70}
      - {series: 'casework_backlog{namespace="well", instance="b", kind="due_timers"}', values: 100x70}
      - {series: 'casework_backlog{namespace="well", instance="a", kind="incidents"}', values: 0x70}
      - {series: 'casework_backlog{namespace="well", instance="a", kind="overdue_tasks"}', values: 0x70}
      - {series: 'casework_backlog{namespace="well", instance="a", kind="open_tasks"}', values: 500x70}
      - {series: 'casework_job_oldest_age_seconds{namespace="well", instance="a"}', values: 600x70}
      - {series: 'casework_job_oldest_age_seconds{namespace="well", instance="b"}', values: 600x70}
    alert_rule_test:
      - {alertname: CaseworkTimersStuck, eval_time: 14m}
      - alertname: CaseworkTimersStuck
        eval_time: 15m
        exp_alerts:
          - exp_labels: {namespace: ill, severity: warning}
            exp_annotations:
              summary: 'Timers are due and have not fired: 150.'
              description: The executor's log says why they can't be applied.
      - {alertname: CaseworkJobsWaiting, eval_time: 4m}
      - alertname: CaseworkJobsWaiting
        eval_time: 5m
        exp_alerts:
          - exp_labels: {namespace: ill, severity: warning}
            exp_annotations:
              summary: A job has waited 15m 0s for a worker.
              description: '`casework job types` shows which type has no workers, too few, or a hold.'
      - {alertname: CaseworkIncidentsOpen, eval_time: 29m}
      - alertname: CaseworkIncidentsOpen
        eval_time: 30m
        exp_alerts:
          - exp_labels: {namespace: ill, severity: warning}
            exp_annotations:
              summary: 'Incidents wait for an operator: 2.'
              description: '`casework case list --owner operator` finds them.'
      - {alertname: CaseworkTasksOverdue, eval_time: 59m}
      - alertname: CaseworkTasksOverdue
        eval_time: 1h
        exp_alerts:
          - exp_labels: {namespace: ill, severity: info}
            exp_annotations:
              summary: 'Tasks are past their deadline: 3.'
              description: '`casework task list --all` shows the earliest deadlines first.'
