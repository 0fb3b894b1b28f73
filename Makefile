PYTHON ?= python3
BIN := .venv/bin
REQUIRED_PYTHON := $(shell cat .python-version)

get_version = $(shell $(1) -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null)
has_required_version = $(filter $(REQUIRED_PYTHON),$(call get_version,$(1)))
check_python = $(if $(call has_required_version,$(PYTHON)),,$(error howsure needs Python \
	$(REQUIRED_PYTHON), but $(PYTHON) is $(or $(call get_version,$(PYTHON)),missing). \
	Name another with PYTHON=python$(REQUIRED_PYTHON)))
check_venv = $(if $(call has_required_version,$(BIN)/python),,$(error howsure needs Python \
	$(REQUIRED_PYTHON), but .venv has another version. Remove .venv and run make again))
create_venv = $(if $(wildcard .venv/pyvenv.cfg),$(check_venv),$(check_python) $(PYTHON) -m venv .venv)

.PHONY: run test setup lint constraints benchmark gpu-check

run: setup  ## ARGS go to Snakemake: make run ARGS="--configfile study.yaml"
	$(BIN)/snakemake $(ARGS)

test: setup
	$(BIN)/pytest --numprocesses=2 --dist=loadfile $(ARGS)

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt .python-version
	$(create_venv)
	$(BIN)/pip install --quiet --constraint constraints.txt --build-constraint constraints.txt \
		--editable '.[dev,nnunet]'
	touch $@

constraints:
	$(create_venv)
	$(BIN)/python .ci/refresh_constraints.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

# SUBJECT is one BraTS subject's folder. Without one, a full-size synthetic subject stands in.
SUBJECT ?= $(firstword $(wildcard ../shared/data/brats/Brats*))
benchmark: setup
	$(BIN)/python benchmarks/sampling.py $(SUBJECT) $(ARGS)

gpu-check: setup
	$(BIN)/python benchmarks/gpu_check.py $(SUBJECT) $(ARGS)
