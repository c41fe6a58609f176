PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lab

run: .venv/installed
	$(BIN)/drfkit run

test: .venv/testable
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest
	@# On copies, so that every notebook trains afresh and leaves nothing behind.
	copies=$$(mktemp -d) && trap 'rm -r "$$copies"' EXIT && cp notebooks/*.ipynb "$$copies" && \
		DRFKIT_CACHE="$$copies/cache" $(BIN)/pytest --nbval-lax --nbval-current-env "$$copies"

lab: .venv/installed
	$(BIN)/jupyter lab notebooks

.venv/installed: pyproject.toml requirements.lock
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.lock -e .
	touch $@

.venv/testable: .venv/installed
	$(BIN)/pip install --quiet -e '.[test]'
	touch $@
