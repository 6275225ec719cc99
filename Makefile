# Each target installs what it needs into .venv, at the versions in constraints.txt.

# The path of a Python that really runs: a pyenv shim may exist and fail. It is tried outside the checkout, where
# .python-version cannot hide the other versions.
runs = $(shell cd / && $(1) -c 'import sys; print(sys.executable)' 2>/dev/null)
find-python = $(or $(call runs,python$(1)),$(call runs,PYENV_VERSION=$(1) python$(1)))

# On 3.14 every library has a wheel. On 3.15, numkong is compiled.
PYTHON ?= $(or $(call find-python,3.14),$(call find-python,3.15),$(call runs,python3),python3)
# For the libraries that the benchmarks compare with, some of which run on nothing newer.
PEERS_PYTHON ?= $(or $(call find-python,3.13),python3.13)
# Installed without its dependencies, one of which sends telemetry.
OPENVINO := openvino==2026.5.1

BIN := .venv/bin
# Few of the installed modules are ever imported, so compiling is left to Python, unless it may not save the result.
INSTALL := -m pip install -qq --disable-pip-version-check $(if $(PYTHONDONTWRITEBYTECODE),,--no-compile)
require-python = $(1) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "bertql needs Python 3.14 or later. $(2)")'

.PHONY: demo dev test check bench peers
demo: .venv/.installed
	@$(BIN)/bertql --demo --echo -f stores/tour.bql

dev: .venv/.installed-dev

# The two workers share the cores, so their libraries' idle threads must sleep and not spin.
test: dev
	OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

check: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# docs/performance.md describes the four corpora. ONLY names some of the benchmarks.
bench: .venv/.installed-benchmark peers
	$(BIN)/python -m benchmarks --text '$(TEXT)' --words '$(WORDS)' --articles '$(ARTICLES)' --brown '$(BROWN)' \
		$(if $(ONLY),--only $(ONLY))

peers: .venv-peers/.installed

$(BIN)/python:
	@$(call require-python,"$(PYTHON)",Name one: make PYTHON=/path/to/python3.14)
	@"$(PYTHON)" -m venv .venv

define install
@$(call require-python,$(BIN)/python,.venv has an older one: delete .venv and run make again.)
@echo "Installing into .venv. The first time takes a few minutes." >&2
@$(BIN)/python $(INSTALL) -c constraints.txt -e '$(1)'
@touch .venv/.installed $@
endef

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(call install,.)

.venv/.installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(call install,.[$*])

.venv-peers/.installed: benchmarks/peers/requirements.txt constraints.txt
	"$(PEERS_PYTHON)" -m venv .venv-peers
	.venv-peers/bin/python $(INSTALL) -c constraints.txt -r $<
	.venv-peers/bin/python $(INSTALL) --no-deps $(OPENVINO)
	@touch $@
