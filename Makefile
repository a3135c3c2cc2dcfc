# Each target makes its own virtual environment and installs what it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-bounds lint deadlines
.PRECIOUS: $(VENV)/.extra-%

demo: $(VENV)/.installed
	$(BIN)/rtspeech demo

test: $(VENV)/.extra-test
	$(BIN)/pytest $(PYTEST_FLAGS)

test-bounds: $(VENV)/.extra-test
	RTSPEECH_BOUNDSCHECK=1 $(BIN)/pytest $(PYTEST_FLAGS)

lint: $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

deadlines: $(VENV)/.extra-test
	$(BIN)/pytest bench/test_deadlines.py

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.extra-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
