PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
INSTALLED := .venv/.installed
# The locked uv, so that none has to be installed and every machine has the same.
UV_VERSION := $(shell sed -n '/^name = "uv"$$/{n;s/version = "\(.*\)"/\1/p;}' uv.lock)
UV_DIRECTORY := $(CURDIR)/.uv/$(UV_VERSION)
UV := .uv/$(UV_VERSION)/bin/uv

.PHONY: demo test test-slow lint install lock

demo: $(INSTALLED)
	$(BIN)/snakemake --cores $(CORES)

# One thread each, as the test processes already fill the cores.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/snakemake --lint --config output=.venv/lint

install: $(INSTALLED)

# After an edit to the dependencies. `make lock UPGRADE=1` moves them all to their latest releases.
lock: | $(UV)
	$(UV) lock $(if $(UPGRADE),--upgrade)
	$(UV) run python envs/export_pins.py

# uv finds the Python of .python-version, or downloads it. Every job is a new process, so the
# bytecode is compiled once here.
$(INSTALLED): uv.lock pyproject.toml .python-version | $(UV)
	$(UV) sync --frozen --compile-bytecode
	touch $@

# Outside the checkout, where pyenv would look for the Python of .python-version and may have none.
$(UV):
	cd / && $(PYTHON) -m venv "$(UV_DIRECTORY)"
	"$(UV_DIRECTORY)/bin/python" -m pip install --quiet uv==$(UV_VERSION)
