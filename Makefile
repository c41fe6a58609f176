PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: run test unit notebooks lab reference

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

# The committed outputs must be what the records give, and every demo must train. On copies, which leave nothing behind.
notebooks:
	copies=$$(mktemp -d) && trap 'rm -r "$$copies"' EXIT && cp notebooks/*.ipynb "$$copies" && \
		export OMP_NUM_THREADS=1 DRFKIT_CACHE="$$copies/cache" && \
		DRFKIT_DATA="$$copies/none" $(BIN)/pytest --nbval --nbval-current-env "$$copies" && \
		LOKY_MAX_CPU_COUNT=1 $(BIN)/drfkit run --out "$$copies/reports"

lab: .venv/installed
	$(BIN)/jupyter lab --notebook-dir=. notebooks/START_HERE.ipynb

# After the reference's records or a notebook have changed.
reference: .venv/installed
	$(BIN)/python tools/redraw.py

.venv/installed: pyproject.toml requirements.lock
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.lock -e .
	touch $@

.venv/testable: .venv/installed
	$(BIN)/pip install --quiet -e '.[test]'
	touch $@
