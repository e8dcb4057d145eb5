# PostgreSQL, Redis and Celery workers. See docs/development.md.
name: fanout-bridge

services:
  postgres:
    image: postgres:17.5-bookworm
    environment:
      POSTGRES_USER: bridge
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5432}:5432
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the image's first-run server answers on the socket before it is ready.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=bridge]
      interval: 5s
      retries: 12
    restart: unless-stopped

  # No volume: the ledger sends a lost ticket again.
  redis:
    image: redis:7.4.2-bookworm
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it to letters and digits}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    ports:
      - 127.0.0.1:${REDIS_PORT:-6379}:6379
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      retries: 12
    restart: unless-stopped

  worker:
    build:
      context: ..
      dockerfile: compose/Dockerfile
    command: [fanout, worker, --concurrency, "${WORKER_CONCURRENCY:-2}"]
    environment:
      BRIDGE_DATABASE_URL: postgresql://bridge:${POSTGRES_PASSWORD}@postgres/bridge
      BRIDGE_BROKER_URL: &broker redis://:${REDIS_PASSWORD}@redis:6379/0
      CELERY_BROKER_URL: *broker # For the health check.
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }
    healthcheck:
      test: [CMD-SHELL, "celery inspect ping --timeout 5 | grep -q \"@$$(hostname): OK\""]
      interval: 30s
      timeout: 20s
      start_period: 20s
    init: true
    stop_grace_period: 1m # A stopping worker finishes the chunk in hand.
    restart: unless-stopped

volumes:
  postgres:
