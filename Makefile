PYTHON ?= python3
BIN := .venv/bin
BENCH := .venv-bench/bin

# uv installs no bytecode. If Python may not write any either, each import of matminer takes three times as long.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test coverage lint docs upstream installs reproduce speed

demo: .venv/installed
	$(BIN)/periodic-cm evaluate

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile

# Compiled code hides its lines and does not check its indices, so the small tests run again as plain Python.
coverage: .venv/installed
	PYTEST_ADDOPTS="--cov --cov-report= --cov-fail-under=0" $(MAKE) test
	NUMBA_DISABLE_JIT=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n 2 --cov --cov-append tests/models

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python -m mkdocs build --strict

upstream: .venv/installed
	$(BIN)/python -m tools.upstream

installs: .venv/installed
	$(BIN)/python -m tools.installs readme
	$(BIN)/python -m tools.installs lowest
	$(BIN)/python -m tools.installs packages

# With DATA=folder of the benchmark tables, this also runs the experiments that take many hours.
reproduce: .venv-bench/installed
	$(BENCH)/python -m experiments.reproduce $(if $(DATA),--long --data "$(DATA)")

speed: .venv-bench/installed
	$(BENCH)/python -m experiments.speed $(if $(DATA),--data "$(DATA)")

# The peers get an environment of their own, because DScribe needs an old ASE.
.venv/installed: EXTRAS = dev,docs,dask,mp
.venv-bench/installed: EXTRAS = bench
# pip, unlike uv, follows pip's configuration, which may name a CPU build. The CUDA build takes several GB.
.venv-bench/installed: WITH_PIP = torch==2.13.0

%/installed: setup.cfg
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet uv $(WITH_PIP)
	$*/bin/uv pip install --quiet --python $*/bin/python --editable ".[$(EXTRAS)]"
	touch $@
