PYTHON ?= python3
# The tests are run with this release of torch. `make test TORCH=torch` takes the newest.
TORCH ?= torch==2.13.0
BIN := .venv/bin
MODEL := HuggingFaceTB/SmolLM2-135M-Instruct
QUESTION := What is the capital of Portugal?
BUILD_INPUTS := setup.cfg setup.py $(wildcard hf_ext/bpe/core/*)

.PHONY: demo test test-ecosystem lint bench

demo: .venv/installed
	$(BIN)/hf-ext encode $(MODEL) --tokens --text "$(QUESTION)"
	$(BIN)/hf-ext chat $(MODEL) "$(QUESTION)"

test: .venv/installed-for-tests
	$(BIN)/pytest

# Two lanes, a core each. The first run fetches other releases of transformers into .venv/ecosystem.
test-ecosystem: .venv/installed-for-tests
	OMP_NUM_THREADS=1 $(MAKE) --jobs=2 ecosystem-installed ecosystem-others

.PHONY: ecosystem-installed ecosystem-others
ELSEWHERE := tests/ecosystem/test_oldest.py tests/ecosystem/test_packaging.py

ecosystem-installed:
	$(BIN)/pytest --quiet tests/ecosystem $(addprefix --ignore=,$(ELSEWHERE))

ecosystem-others:
	$(BIN)/pytest --quiet tests/ecosystem/hub
	$(BIN)/pytest --quiet $(ELSEWHERE)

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
