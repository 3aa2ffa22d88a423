PYTHON ?= python3
BIN := .venv/bin
PEERS := benchmarks/speed/.venv

LOWEST := .venv/lowest
UV := $(BIN)/uv

.PHONY: demo test lint lowest bench

demo: .venv/.product
	$(BIN)/cragline ingest examples/handbook --store .cragline/demo
	$(BIN)/cragline ask "How many weeks of parental leave do I get?" --store .cragline/demo
	$(BIN)/cragline ask "Does the company pay for a gym membership?" --store .cragline/demo

# Three workers for two cores, since the tests often wait for a disk or a server.
test: .venv/.dev
	$(BIN)/pytest -n 3 -q

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make lowest [TESTS=files]: the lowest versions that pyproject.toml allows, and then LangGraph's server beside them.
TESTS := tests/graph/test_embedding.py tests/models/chat/test_private_members.py \
	$(addprefix tests/knowledge/readers/test_,documentation.py html.py sheets.py) \
	tests/serve/test_front_ends.py::test_a_trusted_front_ends_user_owns_the_run
lowest: .venv/.dev
	$(UV) venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(UV) pip compile --quiet --python $(LOWEST) --resolution lowest-direct --only-binary :all: \
		--extra all pyproject.toml --output-file $(LOWEST)/versions.txt
	$(UV) pip install --quiet --python $(LOWEST) --requirement $(LOWEST)/versions.txt --group lowest --editable .
	$(LOWEST)/bin/pytest -q -W ignore::DeprecationWarning $(TESTS)
	$(UV) pip install --quiet --python $(LOWEST) --group langgraph-server --editable '.[all]'
	$(LOWEST)/bin/pytest -q tests/examples/test_langgraph_server.py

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

# uv installs these in a fraction of pip's time.
.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(UV) pip install --quiet --python $(BIN)/python --editable '.[dev]'
	touch $@ .venv/.product
