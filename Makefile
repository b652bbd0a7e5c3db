# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo docs test lint

demo: .venv/recipes.done
	$(BIN)/python -m recipes.demo

docs: .venv/docs.done
	$(BIN)/mkdocs build --strict

# Python may be set to write no bytecode, and each command that a test runs would then compile it.
test: .venv/dev.done
	$(BIN)/python -m compileall -q structlat
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadfile -rs

lint: .venv/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.done: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
