# Each expression ends with its threshold. Every executor reports the whole store's backlog, so gauges take the maximum.
groups:
  - name: casework-services
    rules:
      - alert: CaseworkServiceDown
        # A target that has gone has no `up` at all, so a service that was there within the hour counts as zero.
        expr: |
          (
            sum by (namespace, job) (up{job=~"casework-.+"})
            or 0 * count by (namespace, job) (last_over_time(up{job=~"casework-.+"}[1h]))
          ) < 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} is up.
          description: Look at its pods' events and logs, and check that Prometheus may reach the admin port.

      - alert: CaseworkWritesFailing
        expr: |
          sum by (namespace) (rate(casework_inputs_total{result="error"}[5m]))
          / sum by (namespace) (rate(casework_inputs_total[5m])) > 0.02
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value | humanizePercentage }} of commands and facts end in an error.'
          description: PostgreSQL, the projector, the checks or a hook is down or slow. The executor's log says which.

      - alert: CaseworkOverloaded
        expr: sum by (namespace) (rate(casework_refusals_total{code="overloaded"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Callers are being told to come back later.
          description: A queue is full. Look for a slow step or hook, or for many writes to one case.

      - alert: CaseworkCommitsSlow
        expr: |
          histogram_quantile(0.99,
            sum by (namespace, le) (rate(casework_step_duration_seconds_bucket{step="commit"}[5m]))
          ) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The slowest 1% of commits take over 250 ms.
          description: Look at PostgreSQL's disk, locks and synchronous replicas.

      - alert: CaseworkManyConflicts
        expr: |
          sum by (namespace) (rate(casework_conflicts_total[5m]))
          / sum by (namespace) (rate(casework_inputs_total[5m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Writes often lose the race for their case.
          description: Several executors are writing the same cases. Nothing is lost, but the work is done again.

  - name: casework-workflows
    rules:
      - alert: CaseworkTimersLate
        expr: histogram_quantile(0.9, sum by (namespace, le) (rate(casework_timer_lag_seconds_bucket[5m]))) > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Timers fire over 30 seconds late.
          description: Background work runs behind commands, so the executors or PostgreSQL are short of capacity.

      - alert: CaseworkTimersStuck
        # The lag is only measured for timers that fire.
        expr: max by (namespace) (casework_backlog{kind="due_timers"}) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Timers are due and have not fired: {{ $value }}.'
          description: The executor's log says why they can't be applied.

      - alert: CaseworkJobsWaiting
        expr: max by (namespace) (casework_job_oldest_age_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job has waited {{ $value | humanizeDuration }} for a worker.
          description: '`casework job types` shows which type has no workers, too few, or a hold.'

      - alert: CaseworkIncidentsOpen
        expr: max by (namespace) (casework_backlog{kind="incidents"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: 'Incidents wait for an operator: {{ $value }}.'
          description: '`casework case list --owner operator` finds them.'

      - alert: CaseworkTasksOverdue
        expr: max by (namespace) (casework_backlog{kind="overdue_tasks"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: 'Tasks are past their deadline: {{ $value }}.'
          description: '`casework task list --all` shows the earliest deadlines first.'
