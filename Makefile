# Needs only Python 3.11 or later. Every target makes .venv if it must.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# Tests of processes wait about a third of their time, so three workers fill two cores. A file shares its servers.
SPREAD ?= -n 3 --dist loadfile

.PHONY: serve demo test test-fast test-django test-uvicorn test-cluster test-harnesses lint bench lock

serve: $(VENV)/.server
	$(BIN)/trunkline serve

demo: $(VENV)/.server
	$(BIN)/python scripts/demo.py

test: $(VENV)/.dev
	$(BIN)/pytest -m "not cluster and not harness" $(SPREAD) $(ARGS)

# The tests that start no process, but for those that try thousands of rows or steps.
# It fails if they leave a service or a verb untried.
EXHAUSTIVE = --ignore tests/properties --ignore tests/calls/test_cost.py
test-fast: $(VENV)/.dev
	$(BIN)/pytest --fast -q $(EXHAUSTIVE) -m "not cluster and not harness" -n 2 --dist loadfile $(ARGS)

# Those that try the client's hooks and set-up need only one kind of server.
ACCEPTANCE = tests/acceptance --ignore tests/acceptance/test_reports.py

# The acceptance tests, through Django's handler in place of the fast path.
test-django: $(VENV)/.dev
	TRUNKLINE_TEST_DJANGO=1 $(BIN)/pytest $(ACCEPTANCE) $(SPREAD) $(ARGS)

test-uvicorn: $(VENV)/.dev
	TRUNKLINE_SERVER=uvicorn $(BIN)/pytest $(ACCEPTANCE) tests/web -m "not browser" $(SPREAD) $(ARGS)

# Starts PostgreSQL and Redis on loopback, from the programs on this machine.
test-cluster: $(VENV)/.dev
	$(BIN)/python -m tests.on_cluster $(SPREAD) $(ARGS)

# Installs the real harnesses from npm. Needs Linux, Node 22 and network namespaces.
test-harnesses: $(VENV)/.dev
	$(BIN)/pytest -m harness tests/harnesses $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	TRUNKLINE_DB=$(VENV)/lint.db $(BIN)/python manage.py makemigrations --check --dry-run

# PEER and BEFORE are the commands of trunkline 0.2 and of an earlier version of ours, to run beside ours.
bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks --peer "$(PEER)" --before "$(BEFORE)" $(ARGS)

# Pins the dependencies of pyproject.toml anew. Needs uv.
LOCK = uv pip compile --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make lock"
lock:
	$(LOCK) pyproject.toml --all-extras --group dev --output-file requirements-dev.txt
	$(LOCK) pyproject.toml --constraint requirements-dev.txt --output-file requirements.txt

$(VENV)/.server: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: run make PYTHON=python3.12")'
	@echo "Installing into $(VENV), once."
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements.txt -e .
	@touch $@

$(VENV)/.dev: $(VENV)/.server requirements-dev.txt
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	@touch $@
