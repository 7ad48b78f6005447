PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install run test test-hosts lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

run: install
	$(BIN)/agentwatchd serve

test: install
	$(BIN)/pytest --ignore tests/hosts

test-hosts: install
	$(BIN)/python -m tests.hosts.install
	$(BIN)/pytest tests/hosts

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
