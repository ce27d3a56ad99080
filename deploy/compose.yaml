# One server, a Redis that keeps every acknowledged write, Prometheus and Grafana:
#   docker compose -f deploy/compose.yaml up --build
# The ports are open to this machine only. Read docs/security.md before publishing them any wider.
name: hedgerow

services:
  hedgerow:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    image: hedgerow:0.3.0
    environment:
      HEDGEROW_STORE: redis://redis:6379
      HEDGEROW_ALLOW_UNAUTHENTICATED: "true"
    ports:
      - 127.0.0.1:50051:50051
      - 127.0.0.1:8050:8050
    depends_on:
      redis:
        condition: service_healthy
    init: true # It acts on a SIGTERM that comes before the server can handle one.
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 45s
    restart: unless-stopped

  redis:
    image: redis:7.2
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory
      - 1gb
      - --maxmemory-policy
      - noeviction
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      start_period: 60s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./monitoring/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:9090:9090
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true" # Visitors may only view.
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/hedgerow.json
    volumes:
      - ./monitoring/grafana/datasource.yaml:/etc/grafana/provisioning/datasources/hedgerow.yaml:ro
      - ./monitoring/grafana/provider.yaml:/etc/grafana/provisioning/dashboards/hedgerow.yaml:ro
      - ./monitoring/grafana/hedgerow.json:/etc/grafana/dashboards/hedgerow.json:ro
    ports:
      - 127.0.0.1:3000:3000
    depends_on: [prometheus]
    restart: unless-stopped

volumes:
  redis:
  prometheus:
