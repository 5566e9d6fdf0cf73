PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS := .venv-peers
# A folder of public data sets; without it, the benchmarks run their generated cases.
DATA ?= $(wildcard ../shared/data)

.PHONY: demo test test-browser figures lint bench

demo: $(VENV)/.installed
	mkdir -p build
	$(BIN)/widemargin fit examples/breast_cancer_train.csv --target diagnosis -o build/demo.wm
	$(BIN)/widemargin evaluate build/demo.wm examples/breast_cancer_test.csv

test: $(VENV)/.tools
	$(BIN)/pytest

# Needs chromium on the PATH, or the path of a Chromium or Chrome in CHROMIUM.
test-browser: $(VENV)/.tools
	$(BIN)/pytest tests/browser

# Redraws the guide's figures by running its code.
figures: $(VENV)/.installed
	cd docs/images/guide && sed -n '/^```python/,/^```$$/{/^```/!p;}' ../../guide.md \
		| MPLBACKEND=agg $(abspath $(BIN))/python -
	$(BIN)/python -c 'import sys; from PIL import Image; \
		[Image.open(x).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, 3).save(x) \
		for x in sys.argv[1:]]' docs/images/guide/*

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(PEERS)/.installed
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE \
		$(PEERS)/bin/python -m benchmarks.kernel $(if $(DATA),--data $(DATA))

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.tools: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

$(PEERS)/.installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --editable . --requirement benchmarks/requirements.txt
	touch $@
