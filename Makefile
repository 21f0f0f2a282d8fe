PYTHON ?= python3
BIN := .venv/bin
PYTEST := pytest -n auto --maxprocesses 4
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo test test-quick test-lowest coverage lint bench soak

demo: .venv/installed
	$(BIN)/reaper demo

test: .venv/installed-test
	$(BIN)/python -m $(PYTEST) $(PYTEST_ARGS)

test-quick: .venv/installed-test
	$(BIN)/python -m $(PYTEST) --quick $(PYTEST_ARGS)

test-lowest: .venv-lowest/installed
	.venv-lowest/bin/python -m $(PYTEST) $(PYTEST_ARGS)

coverage: .venv/installed-test
	$(BIN)/coverage erase
	$(BIN)/coverage run -m $(PYTEST) $(PYTEST_ARGS)
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict reaper
	$(BIN)/lint-imports

bench: .venv/installed-test
	$(BIN)/python -m bench $(BENCH_ARGS)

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

# Reaper's own dependencies at their lower bounds, and the newest test tools that fit them.
# Those releases have wheels for Python 3.11, but not all for later ones.
.venv-lowest/installed: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check uv
	$(@D)/bin/uv pip compile --quiet --python $(@D) --resolution lowest-direct --no-deps \
	  --extra icechunk --extra parquet --extra zstd --output-file $(@D)/lowest.txt pyproject.toml
	$(@D)/bin/uv pip install --quiet --python $(@D) --compile-bytecode \
	  --constraints $(@D)/lowest.txt --editable '.[test]'
	@touch $@
