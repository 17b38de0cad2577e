# Every target installs what it needs into .venv first.
PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet

.PHONY: demo install test lint

demo: install
	$(BIN)/groundqa demo

install: .venv/all.installed

test: .venv/dev.installed
	$(BIN)/pytest $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# pip, because uv would fetch gigabytes of CUDA even where pip is set up to find torch's CPU build.
$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(INSTALL) --upgrade pip

.venv/all.installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[all]'
	touch $@

# EdgeTAM's test needs torchvision, which would break transformers if it lay beside a CPU torch.
.venv/dev.installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	$(INSTALL) --upgrade --no-deps --target .venv/vision-packages timm 'torchvision==0.28.*'
	touch $@ .venv/all.installed
