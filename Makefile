PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.DEFAULT_GOAL := help
.PHONY: help models demo test lint wheel check-wheel bench calibrate docs clean

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-12s %s\n", $$1, $$2}' Makefile

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Set PYTHON to 3.11 or later.")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@echo "Installing. The first time, this also fetches CmdStan and compiles for several minutes."
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

models: $(VENV)/.installed ## Compile the Stan programs that changed (M=name for one)
	@PYTHONPATH=stan $(BIN)/python -m toolchain $(M)

demo: models ## Run a t test, a correlation and a proportion test, and save their figures
	$(BIN)/python examples/demo.py

test: models ## Run the tests, the doctests and the manual's examples (T=arguments for pytest)
	$(BIN)/python -m pytest $(T)

lint: $(VENV)/.installed ## Check style, formatting, types and the layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: $(VENV)/.installed ## Build the source archive, and from it the wheel, into dist/
	rm -rf dist
	$(BIN)/python -m build

check-wheel: wheel ## Install the wheel and the last commit afresh, and run them with no toolchain
	PYTHON=$(BIN)/python .ci/check-wheel dist/*.whl "git+file://$(CURDIR)"

bench: models ## Run the benchmarks (B=name for one), and write benchmarks/results/
	PYTHONPATH=stan $(BIN)/python -m benchmarks $(B)

calibrate: models ## Check the posteriors and Bayes factors by simulation
	$(BIN)/python -m calibration

docs: $(VENV)/.installed ## Write the API reference from the docstrings
	$(BIN)/python docs/make_reference.py

clean: ## Remove the compiled programs and dist/ (the build cache stays)
	rm -rf dist pystanfa/engine/bin
