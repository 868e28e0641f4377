PYTHON ?= python3
BIN := .venv/bin
# Two test processes share the cores, so idle BLAS and OpenMP threads must not spin.
QUIET := OPENBLAS_THREAD_TIMEOUT=4 OMP_WAIT_POLICY=passive

.PHONY: demo test test-oldest test-install lint bench

demo: .venv/.core
	$(BIN)/leastwise diagnose src/leastwise/examples/penguins.csv --target bill_depth_mm \
		--use flipper_length_mm --html report.html

test: .venv/.dev
	$(QUIET) $(BIN)/pytest -q -n 2

# The oldest version of each dependency that pyproject.toml allows, in an environment of its own.
test-oldest: | $(BIN)/uv
	$(BIN)/uv venv -q --clear -p $(PYTHON) .venv/oldest
	$(BIN)/uv pip install -q --compile-bytecode -p .venv/oldest --resolution lowest-direct -e ".[dev]"
	$(QUIET) .venv/oldest/bin/pytest -q -n 2

# A wheel and the last commit, each installed with no extras and run outside the checkout.
test-install: | $(BIN)/uv
	UV=$(abspath $(BIN)/uv) PYTHON=$(PYTHON) tests/install.sh

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench .venv/.torch
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u PYTHONDONTWRITEBYTECODE \
		$(BIN)/python benchmarks/run.py $(ARGS)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q uv

.venv/.core: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --compile-bytecode -p .venv -e .
	touch $@

# By pip, which follows its own configuration to a build for the CPU. Others are several GB.
.venv/.torch: | $(BIN)/uv
	$(BIN)/pip install -q torch==2.13.0
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --compile-bytecode -p .venv -e ".[$*]"
	touch $@
