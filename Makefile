# Every target installs what it needs into .venv first.
PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet
# A worker for each core, up to four, since each may hold the vision models. PARALLEL= runs serially.
PARALLEL ?= --numprocesses=logical --maxprocesses=4
PYTEST := $(BIN)/pytest $(PARALLEL)
QUICK := $(addprefix tests/,chat dataset files geometry observation questions queue scoring sources test_spec.py)
QUICK += --ignore=tests/sources/checks  # its planted faults are ray-cast, which is slow

.PHONY: demo install test quick wheel-test lint

demo: install
	$(BIN)/groundqa demo

install: .venv/all.installed

test: .venv/dev.installed
	$(PYTEST) $(ARGS)

quick: .venv/dev.installed
	$(PYTEST) -m 'not models and not services and not browser and not slow' $(QUICK) $(ARGS)

wheel-test:
	PYTHON=$(PYTHON) .ci/wheel $(PARALLEL) $(ARGS)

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
