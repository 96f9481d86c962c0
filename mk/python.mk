# Checking the Python package. Nothing else in the build needs Python.

PYTHON_TOOLS := .tools/python
PYTHON_BIN := $(PYTHON_TOOLS)/bin

# PyPI has only PyTorch's CUDA build, of several gigabytes, so the CPU build is conda-forge's.
$(PYTHON_TOOLS)/installed: python/requirements-dev.txt scripts/python-tools.sh
	@scripts/python-tools.sh $< && touch $@

.PHONY: check-python lint-python type-python test-python format-python
check-python: lint-python type-python test-python

lint-python: $(PYTHON_TOOLS)/installed
	$(PYTHON_BIN)/ruff format --check --cache-dir $(BUILD)/lint/ruff
	$(PYTHON_BIN)/ruff check --cache-dir $(BUILD)/lint/ruff

type-python: $(PYTHON_TOOLS)/installed
	$(PYTHON_BIN)/mypy --cache-dir $(BUILD)/lint/mypy

test-python: $(PYTHON_TOOLS)/installed $(call program,gemm conv attention model compare)
	WARPGAUGE_BIN_DIR=$(abspath $(BUILD))/bin $(PYTHON_BIN)/python -m pytest -q $(PYTEST_FLAGS)

format-python: $(PYTHON_TOOLS)/installed
	$(PYTHON_BIN)/ruff format --cache-dir $(BUILD)/lint/ruff
