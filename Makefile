PYTHON ?= python3
# The tests are run with this release of torch. `make test TORCH=torch` takes the newest.
TORCH ?= torch==2.13.0
BIN := .venv/bin
MODEL := HuggingFaceTB/SmolLM2-135M-Instruct
QUESTION := What is the capital of Portugal?
BUILD_INPUTS := setup.cfg setup.py $(shell find hf_ext/core -name '*.[ch]')

.PHONY: demo data test test-docs test-exhaustive test-sanitized test-threads test-ecosystem fuzz lint bench

demo: .venv/installed
	$(BIN)/hf-ext encode $(MODEL) --tokens --text "$(QUESTION)"
	$(BIN)/hf-ext chat $(MODEL) "$(QUESTION)"
	$(BIN)/python examples/speed.py $(MODEL)

# Writes to $HF_EXT_DATA, or else to ../shared/data. Parts that are there stay as they are.
data: .venv/installed-for-tests
	$(BIN)/python -m tools.data

test: .venv/installed-for-tests
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 -m "not docs"

test-docs: .venv/installed-for-tests
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --maxschedchunk=1 -m docs tests/test_docs.py

test-exhaustive: .venv/installed-for-tests
	$(BIN)/pytest --exhaustive tests/engine/test_exactness.py -k "corpus or code_point"

test-sanitized: .venv/installed-for-tests
	$(BIN)/python -m tools.instrumented address

test-threads: .venv/installed-for-tests
	$(BIN)/python -m tools.instrumented thread

FUZZ_SECONDS ?= 600
fuzz: fuzz-files fuzz-tables fuzz-splitter fuzz-encoder fuzz-masks

fuzz-%: .venv/installed-for-tests
	$(BIN)/python -m tests.fuzz $* --seconds $(FUZZ_SECONDS)

bench: .venv/installed-for-tests .venv/peers/installed
	$(BIN)/python -m benchmarks.run --peers .venv/peers/bin/python
	$(BIN)/python -m benchmarks.chunking
	$(BIN)/python -m benchmarks.pooling
	$(BIN)/python -m benchmarks.conversation

.venv/peers/installed: benchmarks/peers.txt | $(BIN)/python
	$(BIN)/pip install --quiet matplotlib
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet --requirement $<
	touch $@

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
