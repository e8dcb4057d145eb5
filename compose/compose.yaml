# PostgreSQL, Redis, Airflow on CeleryExecutor, and fanout workers. See docs/how-to/stack.md.
name: fanout-bridge

x-bridge-settings: &bridge-settings
  BRIDGE_DATABASE_URL: postgresql://bridge:${POSTGRES_PASSWORD}@postgres/bridge
  BRIDGE_BROKER_URL: redis://:${REDIS_PASSWORD}@redis:6379/0
  PYTHONPATH: /dags # Handlers can live beside the DAGs.

x-airflow-settings: &airflow-settings
  <<: *bridge-settings
  BRIDGE_LAUNCH_CONFIG: /dags/launch_forms/config.json
  AIRFLOW_CONN_ORDERS_FEED: '{"conn_type": "fs", "extra": {"path": "/feed"}}'
  AIRFLOW__API__BASE_URL: http://127.0.0.1:${AIRFLOW_PORT:-8080}
  AIRFLOW__API__SECRET_KEY: ${AIRFLOW_SECRET_KEY:?run compose/new-secrets}
  AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_JWT_SECRET:?run compose/new-secrets}
  AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD}@redis:6379/1
  AIRFLOW__CELERY__RESULT_BACKEND: db+postgresql+psycopg2://bridge:${POSTGRES_PASSWORD}@postgres/airflow
  AIRFLOW__CELERY__EXTRA_CELERY_CONFIG: '{"imports": ["bridge.airflow.preload"]}'
  AIRFLOW__CELERY__WORKER_CONCURRENCY: ${AIRFLOW_WORKER_CONCURRENCY:-4}
  AIRFLOW__CORE__DAGS_FOLDER: /dags
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://airflow-api-server:8080/execution/
  AIRFLOW__CORE__EXECUTOR: CeleryExecutor
  AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW_FERNET_KEY:?run compose/new-secrets}
  AIRFLOW__CORE__LOAD_EXAMPLES: "false"
  AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /home/bridge/passwords.json
  AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS: admin:admin # A name and a role, not a password.
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://bridge:${POSTGRES_PASSWORD}@postgres/airflow

x-servers: &servers
  postgres: { condition: service_healthy }
  redis: { condition: service_healthy }

x-airflow: &airflow
  build: { context: .., dockerfile: compose/Dockerfile, target: airflow }
  environment: *airflow-settings
  volumes:
    - ../dags:/dags:ro
    - ./feed:/feed:ro
    - airflow-logs:/home/bridge/airflow/logs # Shared, so a log outlives its worker.
    - catalogs:/home/bridge/airflow/catalogs # A worker writes a snapshot, and the DAG processor reads it.
  depends_on:
    airflow-migrate: { condition: service_completed_successfully }
  init: true
  restart: unless-stopped

x-slow-check: &slow-check
  interval: 30s
  timeout: 30s
  start_period: 2m

services:
  postgres:
    image: postgres:17.5-bookworm
    command: [postgres, --max_connections=300]
    environment:
      POSTGRES_USER: bridge
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run compose/new-secrets}
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5432}:5432
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    healthcheck:
      # Over TCP, since the image's first-run server answers on the socket before it is ready.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=bridge]
      interval: 5s
      retries: 12
    restart: unless-stopped

  # It saves nothing: the ledger sends a lost ticket again, and Airflow a task that stays queued.
  redis:
    image: redis:7.4.2-bookworm
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run compose/new-secrets}"]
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
    build: { context: .., dockerfile: compose/Dockerfile, target: worker }
    command: [fanout, worker, --concurrency, "${WORKER_CONCURRENCY:-2}"]
    environment: *bridge-settings
    volumes:
      - ../dags:/dags:ro
    depends_on: *servers
    healthcheck:
      <<: *slow-check
      # A fanout worker takes no remote control. It renews its name in the ledger, which the doctor lists.
      test: fanout doctor | grep -q "alive:.* $$(hostname):"
    init: true
    stop_grace_period: 1m # A stopping worker finishes the chunk in hand.
    restart: unless-stopped

  airflow-migrate:
    <<: *airflow
    command: [airflow, db, migrate]
    depends_on: *servers
    restart: "no"

  airflow-api-server:
    <<: *airflow
    command:
      - sh
      - -ec
      - |
        printf '{"admin": "%s"}' "$$AIRFLOW_PASSWORD" >"$$AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE"
        exec airflow api-server
    environment:
      <<: *airflow-settings
      AIRFLOW_PASSWORD: ${AIRFLOW_PASSWORD:?run compose/new-secrets}
    ports:
      - 127.0.0.1:${AIRFLOW_PORT:-8080}:8080
    healthcheck:
      <<: *slow-check
      # The tasks' API, which is the last part to answer.
      test: python -c "import urllib.request as web; web.urlopen('http://127.0.0.1:8080/execution/health')"

  airflow-scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]
    healthcheck:
      <<: *slow-check
      test: airflow jobs check --local --job-type SchedulerJob

  airflow-dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck:
      <<: *slow-check
      test: airflow jobs check --local --job-type DagProcessorJob

  airflow-triggerer:
    <<: *airflow
    command: [airflow, triggerer, --skip-serve-logs]
    healthcheck:
      <<: *slow-check
      test: airflow jobs check --local --job-type TriggererJob

  airflow-worker:
    <<: *airflow
    # A restarted container keeps its files, and a process id left in one would stop the worker starting.
    command: [airflow, celery, worker, --skip-serve-logs, --pid, /dev/shm/worker.pid]
    depends_on:
      airflow-api-server: { condition: service_healthy }
    healthcheck:
      <<: *slow-check
      test: >-
        CELERY_BROKER_URL=$$AIRFLOW__CELERY__BROKER_URL
        celery inspect ping --timeout 5 | grep -q "@$$(hostname):.OK"
    stop_grace_period: 1m

volumes:
  airflow-logs:
  catalogs:
  postgres:
