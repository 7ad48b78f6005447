# promtool test rules alerts.test.yml
# Each case compares everything that is firing, so it also shows that no other alert is.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: the first trip alerts and then passes; one in shadow never does
    interval: 1m
    input_series:
      - { series: 'agentwatchd_trips_total{instance="a", reason="step_storm", shadow="false"}', values: 0 0 1x20 }
      - { series: 'agentwatchd_trips_total{instance="a", reason="repetition", shadow="true"}', values: 0+1x20 }
    alert_rule_test:
      - eval_time: 2m
        alertname: AgentHalted
        exp_alerts:
          - exp_labels: { instance: a, reason: step_storm, shadow: "false", severity: warning }
            exp_annotations:
              summary: "A session on a was halted: step_storm"
              description: "`agentwatchd status` there names it. Remove the cause, then run `agentwatchd reset`."
    promql_expr_test:
      - { expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 1m }
      - { expr: *firing, eval_time: 10m }

  - name: a restart is no trip
    interval: 1m
    input_series:
      - { series: 'agentwatchd_trips_total{reason="step_storm", shadow="false"}', values: 3 3 0 0 }
    promql_expr_test:
      - { expr: *firing, eval_time: 3m }

  - name: an escalation alerts while it is open, and a failed halt has its own alert
    interval: 1m
    input_series:
      - { series: 'agentwatchd_escalations_open{reason="turn_hung", shadow="false"}', values: 0 2 0 0 }
      - { series: 'agentwatchd_escalations_open{reason="halt_failed", shadow="false"}', values: 0 0 1 0 }
      - { series: 'agentwatchd_escalations_open{reason="overdue", shadow="true"}', values: 1x3 }
    promql_expr_test:
      - { expr: *firing, eval_time: 1m, exp_samples: [{ labels: '{alertname="AgentNeedsAttention"}', value: 1 }] }
      - { expr: *firing, eval_time: 2m, exp_samples: [{ labels: '{alertname="AgentHaltFailed"}', value: 1 }] }
      - { expr: *firing, eval_time: 3m }

  - name: a daemon that stays down alerts; a restart and another job do not
    interval: 1m
    input_series:
      - { series: 'up{job="agentwatchd"}', values: 1 0 1 0 0 0 }
      - { series: 'up{job="node"}', values: 0x5 }
    promql_expr_test:
      - { expr: *firing, eval_time: 4m }
      - { expr: *firing, eval_time: 5m, exp_samples: [{ labels: '{alertname="AgentwatchdDown"}', value: 1 }] }

  - name: a journal that stays sick
    interval: 1m
    input_series:
      - { series: agentwatchd_journal_up, values: 1 0 0 }
    promql_expr_test:
      - { expr: *firing, eval_time: 1m }
      - { expr: *firing, eval_time: 2m, exp_samples: [{ labels: '{alertname="AgentwatchdJournalDown"}', value: 1 }] }

  - name: a commit that fails between two scrapes
    interval: 1m
    input_series:
      - { series: agentwatchd_journal_up, values: 1x2 }
      - { series: agentwatchd_journal_failures_total, values: 0 0 1 }
    promql_expr_test:
      - { expr: *firing, eval_time: 1m }
      - { expr: *firing, eval_time: 2m, exp_samples: [{ labels: '{alertname="AgentwatchdCommitsFailing"}', value: 1 }] }

  - name: one of two daemons commits slowly
    interval: 1m
    input_series:
      - { series: 'agentwatchd_commit_seconds_bucket{instance="slow", le="0.5"}', values: 0+50x15 }
      - { series: 'agentwatchd_commit_seconds_bucket{instance="slow", le="1.0"}', values: 0+100x15 }
      - { series: 'agentwatchd_commit_seconds_bucket{instance="slow", le="+Inf"}', values: 0+100x15 }
      - { series: 'agentwatchd_commit_seconds_bucket{instance="quick", le="0.5"}', values: 0+100x15 }
      - { series: 'agentwatchd_commit_seconds_bucket{instance="quick", le="+Inf"}', values: 0+100x15 }
    promql_expr_test:
      - { expr: *firing, eval_time: 9m }
      - { expr: *firing, eval_time: 12m, exp_samples: [{ labels: '{alertname="AgentwatchdSlowCommits"}', value: 1 }] }

  - name: a message that stays in the outbox
    interval: 1m
    input_series:
      - { series: 'agentwatchd_outbox_oldest_seconds{kind="nudge"}', values: 0+60x15 }
    promql_expr_test:
      - { expr: *firing, eval_time: 10m }
      - { expr: *firing, eval_time: 12m, exp_samples: [{ labels: '{alertname="AgentwatchdOutboxStuck"}', value: 1 }] }

  - name: an alert channel that keeps failing, but not one that fails once
    interval: 1m
    input_series:
      - { series: 'agentwatchd_alerts_total{outcome="failed"}', values: 0 0 1 1 1 6 }
      - { series: 'agentwatchd_alerts_total{outcome="sent"}', values: 0+9x5 }
    promql_expr_test:
      - { expr: *firing, eval_time: 4m }
      - { expr: *firing, eval_time: 5m, exp_samples: [{ labels: '{alertname="AgentwatchdAlertsFailing"}', value: 1 }] }

  - name: a feed that fails, but not a host that is not running
    interval: 1m
    input_series:
      - { series: 'agentwatchd_host_feed_failing{host="opencode"}', values: 0 1x6 }
      - { series: 'agentwatchd_host_feed_failing{host="codex"}', values: 0x7 }
      - { series: 'agentwatchd_host_feed_up{host="codex"}', values: 0x7 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m }
      - { expr: *firing, eval_time: 6m, exp_samples: [{ labels: '{alertname="AgentwatchdFeedFailing"}', value: 1 }] }

  - name: an adapter's first crash
    interval: 1m
    input_series:
      - { series: 'agentwatchd_host_crashes_total{host="codex"}', values: 0 0 1 }
    promql_expr_test:
      - { expr: *firing, eval_time: 1m }
      - { expr: *firing, eval_time: 2m, exp_samples: [{ labels: '{alertname="AgentwatchdAdapterCrashed"}', value: 1 }] }

  - name: one kind nears its limit
    interval: 1m
    input_series:
      - { series: 'agentwatchd_tracked{kind="teams"}', values: 80 95x6 }
      - { series: 'agentwatchd_tracked{kind="tasks"}', values: 95x7 }
      - { series: 'agentwatchd_tracked_limit{kind="teams"}', values: 100x7 }
      - { series: 'agentwatchd_tracked_limit{kind="tasks"}', values: 1000x7 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m }
      - { expr: *firing, eval_time: 6m, exp_samples: [{ labels: '{alertname="AgentwatchdNearLimit"}', value: 1 }] }
