# Every target installs what it needs into .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bounds lint check bench clean

demo: .venv/installed
	mkdir -p build
	$(BIN)/separatrix train examples/penguins.csv --target species --out build/penguins.sepx
	$(BIN)/separatrix verify build/penguins.sepx examples/penguins.csv
	$(BIN)/separatrix evaluate build/penguins.sepx examples/penguins.csv
	$(BIN)/separatrix predict build/penguins.sepx examples/penguins.csv --proba --out build/predictions.csv
	head -n 4 build/predictions.csv

test: .venv/installed-test
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile $(ARGS)

# Compiled loops check no bounds, so some solvers run again, compiled with checks.
bounds: .venv/installed-test
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=build/bounds-checked $(BIN)/pytest -q \
		tests/faults/test_degenerate_data.py -k "not 500 and (svc or perceptron or steps or rbm)"

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint test bounds

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf .venv build dist

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
