PYTHON ?= python3
BIN := .venv/bin
DEMO := --db sqlite:///.demo/tilewright.db
# The pinned versions have no wheels for newer Pythons, which get the newest that do.
PINS = $(shell $(BIN)/python -c 'import sys; print("--constraint constraints.txt" * (sys.version_info < (3, 15)))')
LAYERS := client db formats kernels ops service tiling tuning

.PHONY: run test lint

run: .venv/.has-run
	cat examples/model_workloads.jsonl examples/strided_writes.jsonl | $(BIN)/tilewright tune - --soc Ascend950PR_9599 --kernel all $(DEMO)
	$(BIN)/tilewright serve $(DEMO)

# If other people's headers and kernels cannot be fetched, the tests that need them are listed as skipped.
test: .venv/.has-test
	-$(BIN)/python tests/support/wheels.py
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(PYTEST_FLAGS)

lint: .venv/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .typecheck/tilewright
	for layer in $(LAYERS); do ln -sfn ../../$$layer .typecheck/tilewright/$$layer; done
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# `run` needs no extra, and any other name is one of pyproject.toml's.
.venv/.has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --prefer-binary $(PINS) --editable '.$(filter-out [run],[$*])'
	touch $@
