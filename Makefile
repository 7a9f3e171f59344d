PYTHON ?= python3
# The tests are run with this release of torch. `make test TORCH=torch` takes the newest.
TORCH ?= torch==2.13.0
BIN := .venv/bin
MODEL := HuggingFaceTB/SmolLM2-135M-Instruct
QUESTION := What is the capital of Portugal?
BUILD_INPUTS := setup.cfg setup.py $(wildcard hf_ext/bpe/core/*)

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/hf-ext encode $(MODEL) --tokens --text "$(QUESTION)"
	$(BIN)/hf-ext chat $(MODEL) "$(QUESTION)"

test: .venv/installed-for-tests
	$(BIN)/pytest

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install --quiet "$(TORCH)" --editable .
	touch $@

.venv/installed-for-tests: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/pip install --quiet "$(TORCH)" --editable ".[test]"
	touch $@ .venv/installed
