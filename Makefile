PYTHON ?= python3
BIN := .venv/bin
ENV := .venv/.installed

.PHONY: demo test test-agents lint format bench schemas picture wheel

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(BIN)/vibe: pyproject.toml grammar/vibe.lark | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .

$(ENV): pyproject.toml grammar/vibe.lark | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: $(BIN)/vibe
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/demo.sh

test: $(ENV)
	$(BIN)/pytest -q -n auto $(ARGS)

test-agents: $(ENV)
	sh tests/real_agents/run.sh

lint: $(ENV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(ENV)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: $(ENV)
	$(BIN)/python -m tests.bench $(ARGS)

schemas: $(ENV)
	$(BIN)/python -m vibelang.model.schemas spec/schemas

picture: $(ENV)
	$(BIN)/python docs/picture.py

wheel: $(ENV)
	$(BIN)/python -m build --wheel
