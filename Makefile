PYTHON ?= python3
ROWS ?= 1000000
SEQUENCES ?= 10000
JOBS ?= 4
AIRFLOW_WORKERS ?= $(WORKERS)

BIN := .venv/bin
PINS := requirements/dev.txt
# uv compiles no bytecode unless told to, and without it every process starts slowly.
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint $(PINS)
# An editable install has none either, and gets none where PYTHONDONTWRITEBYTECODE is set.
# It also leaves its metadata here, where Airflow would find the plugin a second time.
FINISH := $(BIN)/python -m compileall -q bridge && rm -rf fanout_bridge.egg-info

.DEFAULT_GOAL := help
.NOTPARALLEL:
.PHONY: help install demo demo-celery demo-airflow up down check test chaos chaos-faults chaos-sequences chaos-feeds bench lint format check-install check-lowest lock

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-16s %s\n", $$1, $$2 }' Makefile

install: .venv/.has-all ## install the package, every extra and the tools into .venv

demo: .venv/.has-core ## import a million rows into SQLite on local processes
	@$(BIN)/python -m devstack.demo local --rows $(ROWS)

demo-celery: .venv/.has-celery ## the same into PostgreSQL, through Redis and a Celery worker
	@$(BIN)/python -m devstack.install postgres redis
	@$(BIN)/python -m devstack.demo celery --rows $(ROWS)

demo-airflow: .venv/.has-all ## the same through the daily DAG, on the stack of make up; ARGS=--help for more
	@$(BIN)/python -m devstack.install postgres redis
	@$(BIN)/python -m devstack.daily_demo --rows $(ROWS) $(ARGS)

up: .venv/.has-all ## start PostgreSQL, Redis, Airflow and workers; WORKERS=4 makes it four of each kind
	@$(BIN)/python -m devstack.install postgres redis
	@$(BIN)/python -m devstack.stack up $(WORKERS:%=--workers=%) $(AIRFLOW_WORKERS:%=--airflow-workers=%) $(ARGS)

down: .venv/.has-all ## stop what make up started, and delete its databases
	@$(BIN)/python -m devstack.stack down $(ARGS)

check: lint ## the linters and the quick tests, on SQLite and PostgreSQL; ARGS go to pytest
	@$(BIN)/python -m devstack.install --optional postgres
	$(BIN)/pytest --numprocesses $(JOBS) --dist loadgroup -m 'not slow' $(ARGS)

test: .venv/.has-all ## run all the tests on real servers; ARGS go to pytest
	@$(BIN)/python -m devstack.install --optional
	$(BIN)/pytest --numprocesses $(JOBS) --dist loadgroup $(ARGS)

chaos: chaos-faults chaos-sequences chaos-feeds ## all of the next three

chaos-faults: .venv/.has-celery ## strike imports of a million rows with 200 random faults; ARGS=--help for more
	@$(BIN)/python -m devstack.install postgres redis
	@$(BIN)/python -m devstack.chaos --rows $(ROWS) $(ARGS)

chaos-sequences: .venv/.has-all ## play 10,000 random sequences of a user's commands; SEQUENCES=500 for fewer
	@$(BIN)/python -m devstack.install postgres mariadb
	@$(BIN)/python -m tests.machine.rounds --sequences $(SEQUENCES) $(ARGS)

chaos-feeds: .venv/.has-all ## run a month of three vendors by cron, Celery beat and Airflow, killing the poller
	@$(BIN)/python -m devstack.install postgres redis s3 sftp
	FEED_DAYS=31 $(BIN)/pytest tests/acceptance/test_feeds.py tests/acceptance/airflow/test_feed_dags.py $(ARGS)

bench: .venv/.has-all ## measure speed and memory; ARGS=--help for more
	@$(BIN)/python -m devstack.install postgres redis
	@$(BIN)/python -m benchmarks $(ARGS)

lint: .venv/.has-all ## check style, types and the import rules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

format: .venv/.has-all ## mend what ruff can, and write docs/reference/options.md and the schema of fanout.yaml again
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/python -m devstack.options_page > docs/reference/options.md
	$(BIN)/python -m devstack.feed_schema

check-install: $(BIN)/uv ## install a wheel and the git URL elsewhere, and import a file with each
	bash .ci/check-install

check-lowest: $(BIN)/uv ## run tests on the lowest version that setup.cfg allows of each dependency
	bash .ci/check-lowest $(ARGS)

lock: $(BIN)/uv ## pin the requirements again; ARGS=--upgrade moves the pins forward
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --custom-compile-command 'make lock' \
		--all-extras setup.cfg requirements/dev.in --output-file $(PINS) $(ARGS)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: set PYTHON")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint $(PINS) uv

# Three sizes of install, so that a small demo does not wait for Airflow.
.venv/.has-core: setup.cfg $(PINS) | $(BIN)/uv
	$(INSTALL) --editable .
	@$(FINISH)
	@touch $@

.venv/.has-celery: setup.cfg $(PINS) | $(BIN)/uv
	$(INSTALL) --editable '.[celery,postgres]' psutil
	@$(FINISH)
	@touch .venv/.has-core $@

.venv/.has-all: setup.cfg $(PINS) | $(BIN)/uv
	$(INSTALL) --editable . --requirement $(PINS)
	@$(FINISH)
	@touch .venv/.has-core .venv/.has-celery $@
