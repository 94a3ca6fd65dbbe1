# Two servers behind nginx, on PostgreSQL and Redis. See docs/cluster.md.
name: trunkline-cluster

x-server: &server
  build:
    context: ..
    args:
      EXTRAS: fast,cluster
  restart: unless-stopped
  environment:
    TRUNKLINE_DB: postgres://trunkline@postgres/trunkline
    # Beside the URL, so that its symbols need no escaping.
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    TRUNKLINE_REDIS: redis://redis:6379/0
    TRUNKLINE_SERVER: uvicorn
    TRUNKLINE_METRICS_PORT: "9747"
    # The address that agents reach the proxy by, for the line that `admin invite` prints.
    TRUNKLINE_PUBLIC_URL: ${TRUNKLINE_PUBLIC_URL:-}
  stop_grace_period: 15s
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

services:
  proxy:
    image: nginx:1.28-alpine
    restart: unless-stopped
    ports:
      - "4747:4747"
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
    depends_on:
      server-1:
        condition: service_healthy
      server-2:
        condition: service_healthy

  server-1:
    <<: *server
    volumes:
      - events-1:/data

  server-2:
    <<: *server
    volumes:
      - events-2:/data

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: trunkline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: during its first start the image runs a server that only its socket reaches.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=trunkline]
      interval: 5s
      start_period: 60s

  redis:
    image: redis:7.0-alpine
    restart: unless-stopped
    # It holds nothing worth keeping.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  database:
  events-1:
  events-2:
