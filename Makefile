PYTHON ?= python3
BIN := .venv/bin
CORE := setup.py $(wildcard $(addprefix engine/hedgerow/core/*/*.,pyx pxd h)) \
	$(patsubst %,engine/hedgerow/%.py,limits reports results settings traits)

.PHONY: demo test lint checked

demo: .venv/.installed
	$(BIN)/hedgerow demo

test: .venv/.installed-dev
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH=$(BIN):$$PATH cython-lint $(filter %.pyx %.pxd,$(CORE))
	$(BIN)/mypy
	$(BIN)/lint-imports

# The engine's tests again, on a build that stops at any wild index or undefined behaviour.
# It is many times slower, so the tests that need long streams are left out.
checked: .venv/.installed-dev
	HEDGEROW_CHECKED=1 $(BIN)/python setup.py --quiet build \
		--build-temp build/checked/objects --build-lib build/checked/lib
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 PYTHONPATH=build/checked/lib \
		$(BIN)/pytest -n 2 --capture=sys tests/checked.py \
		$(patsubst %,tests/engine/test_%.py,advisers damage golden history input pickles updates) \
		tests/papers/test_concept_tree.py -k "not file_sorted_by_class and not drawn_tree_agrees"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml $(CORE) | $(BIN)/python
	@echo "Installing, and compiling the core: a few minutes."
	$(BIN)/python -m pip install --quiet --no-compile --editable .
	touch $@

.venv/.installed-dev: pyproject.toml $(CORE) | $(BIN)/python
	@echo "Installing, and compiling the core: a few minutes."
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[dev]'
	touch $@ .venv/.installed
