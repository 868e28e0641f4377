PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-oldest test-install lint bench

demo: .venv/.core
	$(BIN)/leastwise diagnose src/leastwise/examples/penguins.csv --target body_mass_g

test: .venv/.dev
	$(BIN)/pytest -q -n 2

# The oldest version of each dependency that pyproject.toml allows, in an environment of its own.
test-oldest: | $(BIN)/uv
	$(BIN)/uv venv -q --clear -p $(PYTHON) .venv/oldest
	$(BIN)/uv pip install -q --compile-bytecode -p .venv/oldest --resolution lowest-direct -e ".[dev]"
	.venv/oldest/bin/pytest -q -n 2

# A wheel and the last commit, each installed with no extras and run outside the checkout.
test-install: | $(BIN)/uv
	UV=$(abspath $(BIN)/uv) PYTHON=$(PYTHON) tests/install.sh

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u PYTHONDONTWRITEBYTECODE \
		$(BIN)/python benchmarks/run.py $(ARGS)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q uv

.venv/.core: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --compile-bytecode -p .venv -e .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --compile-bytecode -p .venv -e ".[$*]"
	touch $@
