PYTHON ?= python3
PEERS_BASE_PYTHON ?= python3.14
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet

.PHONY: leaderboard test bench peers docs

leaderboard: $(VENV)/sb3.installed
	$(BIN)/python evaluate.py

# A strict editable install lets mypy and import-linter see the four folders as one package.
# It links each file, so it is renewed every time in case one was added. Its bytecode is compiled
# once, for the hundreds of processes that the tests start. Machine code is kept outside it, and
# optimised lightly, since the tests spend longer compiling it than running it.
test: $(VENV)/sb3+cluster+test.installed
	$(INSTALL) --no-deps --editable . --config-settings editable_mode=strict
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p bandit_arena
	$(BIN)/mypy train.py evaluate.py
	$(BIN)/mypy checkout
	$(BIN)/lint-imports
	$(BIN)/python -m compileall -q build/__editable__*
	NUMBA_CACHE_DIR=$(abspath $(VENV))/numba NUMBA_OPT=1 $(BIN)/pytest -n 2 --dist worksteal

bench: export PEERS_PYTHON := $(abspath $(VENV))/peers/bin/python
bench: peers
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/sizes.py

# Vowpal Wabbit has no build for Python 3.15, so it gets an environment of its own.
peers: $(VENV)/sb3+bench.installed
	test -d $(VENV)/peers || $(PEERS_BASE_PYTHON) -m venv $(VENV)/peers
	$(VENV)/peers/bin/pip install --quiet numpy vowpalwabbit

docs: $(VENV)/sb3+docs.installed
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/docs
	@echo The manual is in build/docs/index.html

comma := ,
$(VENV)/%.installed: setup.cfg
	test -d $(VENV) || $(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable ".[$(subst +,$(comma),$*)]"
	touch $@
