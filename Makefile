PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS := .venv-peers
# A folder of public data sets; without it, the benchmarks run their generated cases.
DATA ?= $(wildcard ../shared/data)

.PHONY: demo test test-oldest test-newest test-browser figures reference lint bench

demo: $(VENV)/.installed
	mkdir -p build
	$(BIN)/widemargin fit examples/breast_cancer_train.csv --target diagnosis \
		-o build/demo.wm --report build/demo.html
	$(BIN)/widemargin evaluate build/demo.wm examples/breast_cancer_test.csv
	$(BIN)/widemargin explain build/demo.wm --top 5
	$(BIN)/widemargin predict build/demo.wm examples/breast_cancer_test.csv --proba \
		-o build/predictions.csv
	head -4 build/predictions.csv

test: $(VENV)/.tools
	$(BIN)/pytest

# The oldest versions that pyproject.toml allows. Newer pandas and pyparsing warn under those.
test-oldest: $(VENV)/.tools
	$(BIN)/uv venv --clear .venv-oldest
	$(BIN)/uv pip install --python .venv-oldest --resolution lowest-direct --editable ".[dask,onnx]"
	$(BIN)/uv pip install --python .venv-oldest --editable ".[test]" "pandas<2.3" "pyparsing<3.2"
	.venv-oldest/bin/pytest

# The newest versions, on the interpreter that PYTHON names.
test-newest:
	$(PYTHON) -m venv --clear .venv-newest
	.venv-newest/bin/python -m pip install --quiet --editable ".[test]"
	.venv-newest/bin/pytest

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

reference: $(VENV)/.installed
	$(BIN)/python docs/make_reference.py > docs/reference.md

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# AREAS="kernel linear" runs only those.
bench: $(PEERS)/.installed
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE \
		$(PEERS)/bin/python -m benchmarks $(if $(DATA),--data $(DATA)) $(AREAS)

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.tools: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

$(PEERS)/.installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --editable ".[dask,onnx]" \
		--requirement benchmarks/requirements.txt
	touch $@
