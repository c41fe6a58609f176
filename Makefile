PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lab

run: .venv/installed
	$(BIN)/drfkit run

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

lab: .venv/installed
	$(BIN)/jupyter lab notebooks

.venv/installed: pyproject.toml requirements.lock
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.lock -e .
	touch $@
