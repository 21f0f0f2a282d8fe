PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo test lint bench soak

demo: .venv/installed
	$(BIN)/reaper demo

test: .venv/installed-test
	$(BIN)/python -m pytest -n auto --maxprocesses 4 $(PYTEST_ARGS)

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict reaper

bench: .venv/installed-test
	$(BIN)/python -m tests.bench $(BENCH_ARGS)

soak: .venv/installed-test
	REAPER_SOAK=1 $(BIN)/python -m pytest tests/safety --timeout 0 $(PYTEST_ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
	  echo "Reaper needs Python 3.11 or later, and $(PYTHON) is not that." \
	    "Name one, as in: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@ .venv/installed
