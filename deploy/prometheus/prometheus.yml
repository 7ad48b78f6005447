global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The rules and the dashboard look for this job name.
  - job_name: agentwatchd
    static_configs:
      # One target for each daemon: its `metrics_listen` address, which needs no token.
      - targets: ["agentwatchd:7434"]

# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: ["alertmanager:9093"]
