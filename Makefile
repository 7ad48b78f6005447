PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
OWN_TARGETS := --ignore tests/hosts --ignore tests/dashboard --ignore tests/deploy
# More workers than cores, since most tests wait. `make test WORKERS=0` runs them one by one.
WORKERS := 6
# These start programs that compute more than they wait.
test-hosts test-dashboard test-deploy: WORKERS := 3
PYTEST = $(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal
# Or each worker would compile every test anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install run test test-system test-hosts test-dashboard test-deploy test-image simulate crashes soak bench pins fixture demo lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

run: install
	$(BIN)/agentwatchd serve

demo: install
	$(BIN)/agentwatchd demo

test: install
	$(PYTEST) $(OWN_TARGETS) -m 'not system'

# `make test` on the newest CPython, installed anew in build/. Needs micromamba.
.PHONY: test-newest
test-newest:
	rm -rf build/newest
	micromamba create --quiet --yes --prefix ./build/newest/python --override-channels --channel conda-forge python=3
	build/newest/python/bin/python -m venv build/newest/venv
	build/newest/venv/bin/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(MAKE) --assume-old=install test BIN=build/newest/venv/bin

# Needs git and unshare.
test-system: install
	$(PYTEST) $(OWN_TARGETS) -m system

# About ten minutes on two cores.
simulate: install
	$(BIN)/python -m tests.simulation.run 0 10000

# 200 times `kill -9` under load; about ten minutes.
crashes: install
	$(BIN)/python -m tests.reliability.crashes 200

soak: install
	$(BIN)/python -m tests.reliability.soak 30m

# Needs chromium.
test-dashboard: install
	$(PYTEST) tests/dashboard

# Needs prometheus, promtool and systemd-analyze.
test-deploy: install
	$(PYTEST) tests/deploy --ignore tests/deploy/image

# Needs buildah, debootstrap, npm and root.
test-image: install
	$(BIN)/pytest tests/deploy/image

# Needs npm, tmux and unshare.
test-hosts: install
	$(BIN)/python -m tests.hosts.install
	$(PYTEST) tests/hosts

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m tests.hosts.install
	$(BIN)/python -m bench

# After a change of dependencies.
pins:
	$(BIN)/python deploy/pin.py

# The sample database of the current schema version.
fixture: install
	$(BIN)/python -m tests.upkeep.make_fixture
