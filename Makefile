PYTHON ?= python3
VENV ?= .venv
PY = $(VENV)/bin/python

.DEFAULT_GOAL := help
.PHONY: help setup models demo test lint wheel check-wheel bench calibrate docs clean

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-12s %s\n", $$1, $$2}' Makefile

models: ## Compile the Stan programs that changed (M=name for one)
	@PYTHONPATH=stan $(PY) -m toolchain $(M)

bench: ## Run the benchmarks (B=name for one), and write benchmarks/results/
	PYTHONPATH=stan $(PY) -m benchmarks $(B)
