apiVersion: 1
providers:
  - name: Hedgerow
    options:
      path: /etc/grafana/dashboards
