PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
DATA ?= $(or $(WASTELENS_TEST_DATA),../shared/data)
export PATH := $(CURDIR)/$(BIN):$(PATH)
# The tests start hundreds of processes, and each would compile every library again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install run servers cluster test lint protos train bench bench-features bench-triton bench-belts bench-fleet bench-data bench-city fine-tuning ablations gans accuracy soak

install: .venv/installed

run: install
	$(BIN)/wastelens serve

servers: .tools/installed

cluster: .venv/installed-dev servers
	$(BIN)/python -m infra.local.cluster

test: lint
	$(BIN)/pytest --numprocesses=2 --dist=loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/buf lint protos
	$(BIN)/buf breaking protos --against protos/released.binpb

protos: .venv/installed-dev
	protos/generate.sh clients/python

train: .venv/installed-dev
	$(BIN)/wastelens train $(DATA) --recipe default-models --out runs/default

fine-tuning: .venv/installed-dev
	$(BIN)/python -m tests.benchmarks.fine_tuning

ablations: .venv/installed-dev
	for paper in mrs-yolo yolo-ec; do \
		$(BIN)/wastelens ablate $$paper $(DATA)/materials \
			--results tests/benchmarks/results/$$paper.json || exit; \
	done

gans: .venv/installed-dev
	$(BIN)/python -m tests.benchmarks.gans

accuracy: .venv/installed-dev
	$(BIN)/python -m tests.benchmarks.accuracy

bench: .venv/installed-dev .venv-peer/installed
	$(BIN)/python -m tests.benchmarks.equal_training runs/peer
	$(BIN)/python -m tests.benchmarks.speed runs/peer

bench-features: .venv/installed-dev
	$(BIN)/python -m tests.benchmarks.features

bench-triton: .venv/installed-dev $(if $(WASTELENS_TRITON_ADDRESS),,servers)
	$(BIN)/python -m tests.benchmarks.triton

bench-fleet: .venv/installed-dev servers
	$(BIN)/python -m tests.benchmarks.fleet

bench-data: .venv/installed-dev
	$(BIN)/python -m tests.benchmarks.importing
	$(BIN)/python -m tests.benchmarks.scoring
	$(BIN)/python -m tests.benchmarks.augmenting

bench-city: .venv/installed-dev
	$(BIN)/python -m tests.benchmarks.city

bench-belts: .venv/installed-dev
	$(BIN)/python -m tests.benchmarks.belts

soak: .venv/installed-dev
	$(BIN)/pytest -m soak

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP_INSTALL) --editable .
	$(BIN)/python -m compileall -q services clients/python/wastelens
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP_INSTALL) --no-compile --editable '.[train,dev]'
	touch $@ .venv/installed

.tools/installed: infra/local/install infra/local/triton-backend/model.py
	PYTHON=$(PYTHON) infra/local/install
	touch $@

# Ultralytics is AGPL, so the benchmark's peer has a venv of its own.
.venv-peer/installed: tests/benchmarks/peer/requirements.txt
	$(PYTHON) -m venv .venv-peer
	.venv-peer/bin/pip install --quiet --requirement $<
	touch $@
