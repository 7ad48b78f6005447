# Metrics name no member, so an alert says which daemon to ask. Shadow decisions alert nobody.
groups:
  - name: agentwatchd-agents
    rules:
      - alert: AgentHalted
        expr: increase(agentwatchd_trips_total{shadow="false"}[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "A session on {{ $labels.instance }} was halted: {{ $labels.reason }}"
          description: "`agentwatchd status` there names it. Remove the cause, then run `agentwatchd reset`."

      - alert: AgentHaltFailed
        expr: agentwatchd_escalations_open{reason="halt_failed", shadow="false"} > 0
        labels:
          severity: critical
        annotations:
          summary: "A halted session on {{ $labels.instance }} is still taking steps"
          description: "`agentwatchd status` there names it. Stop its process by hand."

      # The daemon has already waited before it escalates, so this needs no `for`.
      - alert: AgentNeedsAttention
        expr: agentwatchd_escalations_open{reason!="halt_failed", shadow="false"} > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} open on {{ $labels.instance }}: {{ $labels.reason }}"
          description: "`agentwatchd status` there says who, and `agentwatchd explain` what to do."

  - name: agentwatchd-daemon
    rules:
      - alert: AgentwatchdDown
        expr: up{job="agentwatchd"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "agentwatchd on {{ $labels.instance }} does not answer"
          description: "Its agents go on working, but none is nudged or halted."

      - alert: AgentwatchdJournalDown
        expr: agentwatchd_journal_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "agentwatchd on {{ $labels.instance }} cannot write its journal"
          description: "Events are refused. Check the disk that holds its state directory."

      - alert: AgentwatchdCommitsFailing
        expr: increase(agentwatchd_journal_failures_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "A commit failed on {{ $labels.instance }}"
          description: "Its events were refused. `journal_failed` in the log has the cause."

      - alert: AgentwatchdSlowCommits
        expr: histogram_quantile(0.99, rate(agentwatchd_commit_seconds_bucket[5m])) > 0.5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Commits are slow on {{ $labels.instance }}"
          description: "Hosts' hooks wait for each commit. Check the disk that holds its state directory."

      - alert: AgentwatchdOutboxStuck
        expr: agentwatchd_outbox_oldest_seconds > 600
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "One {{ $labels.kind }} has waited over 10 minutes on {{ $labels.instance }}"
          description: "Look for `delivery_failed` and `alert_failed` in its log."

      - alert: AgentwatchdAlertsFailing
        expr: increase(agentwatchd_alerts_total{outcome="failed"}[15m]) > 2
        labels:
          severity: warning
        annotations:
          summary: "An alert channel of {{ $labels.instance }} is failing"
          description: "`alert_failed` in its log names the channel."

      - alert: AgentwatchdFeedFailing
        expr: agentwatchd_host_feed_failing == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "agentwatchd on {{ $labels.instance }} cannot follow {{ $labels.host }}"
          description: "That host's sessions are not supervised. Run `agentwatchd doctor` there."

      - alert: AgentwatchdAdapterCrashed
        expr: increase(agentwatchd_host_crashes_total[15m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.host }} adapter crashed on {{ $labels.instance }}"
          description: "It restarts by itself. `task_crashed` in the log has the cause."

      - alert: AgentwatchdNearLimit
        expr: agentwatchd_tracked / agentwatchd_tracked_limit > 0.9
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "agentwatchd on {{ $labels.instance }} is near its limit of {{ $labels.kind }}"
          description: "At the limit new ones are refused. Raise it under `[limits]`, or shorten `journal.forget_after`."
