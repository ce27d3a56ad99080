# One server and a Redis that keeps every acknowledged write, open to this machine only:
#   docker compose -f deploy/compose.yaml up --build
# Before publishing the ports any wider, set HEDGEROW_TOKENS, and TLS.
name: hedgerow

services:
  hedgerow:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    image: hedgerow:0.1.0
    environment:
      HEDGEROW_STORE: redis://redis:6379
      HEDGEROW_ALLOW_UNAUTHENTICATED: "true"
      HEDGEROW_TOKENS:
    ports:
      - 127.0.0.1:50051:50051
      - 127.0.0.1:8050:8050
    depends_on:
      redis:
        condition: service_healthy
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

volumes:
  redis:
