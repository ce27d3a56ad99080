global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yaml

scrape_configs:
  - job_name: hedgerow
    # List every server, not a load balancer. If they need a token, add:
    #   authorization: {credentials_file: /etc/prometheus/token}
    static_configs:
      - targets: ["hedgerow:8050"]
