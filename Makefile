PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test quick lint floors

demo: $(VENV)/.base
	$(BIN)/parzen demo

test: $(VENV)/.test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# A core of the tests, for use while working.
quick: $(VENV)/.test
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist loadfile \
		$(addprefix tests/,io tables bandwidth model network average validation store cli/test_fit.py cli/test_predict.py) \
		$(addprefix tests/estimators/test_,cases.py pnn.py grnn.py density.py doubt.py warnings.py)

lint: $(VENV)/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The core tests on the oldest versions that pyproject.toml allows, with the pandas of their day.
floors: $(VENV)/floors/.test
	NUMBA_CACHE_DIR=$(abspath $(VENV))/floors/cache $(VENV)/floors/bin/pytest --quiet -p no:cacheprovider \
		tests/io tests/tables tests/estimators/test_cases.py tests/cli/test_predict.py tests/dask/test_columns.py

$(VENV)/floors/.test: pyproject.toml | $(BIN)/pip
	$(PYTHON) -m venv --clear $(@D)
	grep -oE '"[^"]+>=[0-9.]+"' pyproject.toml | sed -E 's/"|\[.*\]//g; s/>=/==/' > $(@D)/constraints.txt
	$(@D)/bin/pip install --quiet --constraint $(@D)/constraints.txt --editable ".[test]" "pandas<3"
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[test,lint]"
	touch $@
