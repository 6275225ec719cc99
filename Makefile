# Each target sets up .venv from the pinned versions when it needs to.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check bench
demo: .venv/.installed
	@$(BIN)/bertql --demo --echo -f stores/tour.bql

test: .venv/.installed
	$(BIN)/pytest -q

check: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# TEXT is a corpus with a sentence a line, and WORDS one with at least 50,000 distinct words.
bench: .venv/.installed
	$(BIN)/pip install -q -c constraints.txt -e '.[benchmark]'
	$(BIN)/python -m benchmarks --text '$(TEXT)' --words '$(WORDS)'

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "bertql needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	@touch $@
