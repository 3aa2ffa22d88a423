PYTHON ?= python3
BIN := .venv/bin
PEERS := benchmarks/speed/.venv

.PHONY: demo test lint bench

demo: .venv/.product
	$(BIN)/cragline ingest examples/handbook --store .cragline/demo
	$(BIN)/cragline ask "How many weeks of parental leave do I get?" --store .cragline/demo
	$(BIN)/cragline ask "Does the company pay for a gym membership?" --store .cragline/demo

test: .venv/.dev
	$(BIN)/pytest -n 2 -q

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench DATA=folder [ROWS="answer check"]; docs/measurements.md has the rest.
ifeq ($(MAKECMDGOALS)$(DATA),bench)
$(error Name the folder of data sets, as in make bench DATA=path)
endif
bench: .venv/.dev $(PEERS)/.ready
	$(BIN)/python benchmarks/speed/run.py "$(DATA)" $(ROWS)

$(PEERS)/.ready: benchmarks/speed/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --requirement $<
	touch $@

# An environment that is too old or half made would be kept, and fail every later run.
$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Python 3.11 or later is needed; name it, as in make PYTHON=python3.11.")'
	$(PYTHON) -m venv .venv || { rm -f $@; exit 1; }

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# Most of these packages' modules are never imported, so compiling them all is wasted.
.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[dev]'
	touch $@ .venv/.product
