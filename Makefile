PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test unit notebooks lab

run: .venv/installed
	$(BIN)/drfkit run

test: .venv/testable
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(MAKE) --jobs 2 --output-sync=target unit notebooks

# Side by side, so neither may spin on the other's core.
unit:
	OMP_WAIT_POLICY=passive $(BIN)/pytest

# On copies, so that every notebook trains afresh and leaves nothing behind.
notebooks:
	copies=$$(mktemp -d) && trap 'rm -r "$$copies"' EXIT && cp notebooks/*.ipynb "$$copies" && \
		OMP_NUM_THREADS=1 DRFKIT_CACHE="$$copies/cache" $(BIN)/pytest --nbval-lax --nbval-current-env "$$copies"

lab: .venv/installed
	$(BIN)/jupyter lab notebooks

.venv/installed: pyproject.toml requirements.lock
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.lock -e .
	touch $@

.venv/testable: .venv/installed
	$(BIN)/pip install --quiet -e '.[test]'
	touch $@
