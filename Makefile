# Each target sets up .venv from the pinned versions when it needs to.
PYTHON ?= $(if $(shell python3.14 -V 2>/dev/null),python3.14,python3)
BIN := .venv/bin

.PHONY: demo test check bench
demo: .venv/.installed
	@$(BIN)/bertql --demo --echo -f stores/tour.bql

test: .venv/.installed
	$(BIN)/pytest -q -n 2 --dist loadfile

check: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# docs/performance.md describes the four corpora. ONLY names some of the benchmarks.
bench: .venv/.installed
	$(BIN)/pip install -q -c constraints.txt -e '.[benchmark]'
	$(BIN)/python -m benchmarks --text '$(TEXT)' --words '$(WORDS)' --articles '$(ARTICLES)' --brown '$(BROWN)' \
		$(if $(ONLY),--only $(ONLY))

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "bertql needs Python 3.14 or later: make PYTHON=python3.14")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	@touch $@
