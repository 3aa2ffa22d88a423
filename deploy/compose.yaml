# Two workers on PostgreSQL, behind one port. docs/deployment.md has the commands.
name: cragline

services:
  proxy:
    image: caddy:2
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro"]
    ports: ["127.0.0.1:8000:8000"]
    depends_on: [worker]
    restart: unless-stopped

  worker:
    build: { context: .., dockerfile: deploy/Dockerfile }
    deploy: { replicas: 2 }
    environment:
      CRAGLINE_STORE: postgresql://cragline@postgres/cragline
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
      # These are passed on where they are set.
      CRAGLINE_QDRANT:
      CRAGLINE_MODEL:
      CRAGLINE_BASE_URL:
      CRAGLINE_THREADS:
      QDRANT_API_KEY:
      OPENAI_API_KEY:
      ANTHROPIC_API_KEY:
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 60s # longer than server.drain_seconds
    depends_on:
      postgres: { condition: service_healthy }
    restart: unless-stopped

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: cragline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets the database up listens on its socket only.
      test: pg_isready --host 127.0.0.1 --username cragline
      interval: 2s
      retries: 30
    restart: unless-stopped

  # One shared index, in place of a replica in each worker: COMPOSE_PROFILES=qdrant CRAGLINE_QDRANT=http://qdrant:6333
  qdrant:
    image: qdrant/qdrant:v1.21.0
    profiles: [qdrant]
    environment:
      QDRANT__TELEMETRY_DISABLED: "true"
    volumes: ["qdrant:/qdrant/storage"]
    restart: unless-stopped

volumes:
  postgres:
  qdrant:
