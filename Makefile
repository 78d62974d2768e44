# Every target installs what it needs. ARGS goes to the command that it runs:
#     make train ARGS="--steps 300000"        make test ARGS="-k race"
PYTHON ?= python3
ARGS ?=
# The index to take torch from. On Linux, that of its CPU build saves gigabytes: see docs/start/install.md.
TORCH_INDEX ?=

# Tests run side by side, a process a core, so each gets one thread.
ONE_THREAD = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
PYTEST = $(ONE_THREAD) $(<D)/bin/python -m pytest

# It is quicker to leave bytecode to the first import. Where Python may not write it, pip must,
# or every start would compile the libraries again.
BYTECODE = $(if $(PYTHONDONTWRITEBYTECODE),--compile,--no-compile)
INSTALL = $(@D)/bin/python -m pip install --quiet $(BYTECODE) --constraint constraints.txt

.PHONY: train test test-quick lint docs test-frameworks test-torchrl-tianshou-supersuit test-rllib test-jax test-install test-lowest
.PRECIOUS: %/.torch

train: .venv/.installed
	.venv/bin/kaos train super_kaos $(ARGS)

test: .venv/.dev
	$(PYTEST) -n auto --dist worksteal $(ARGS)

test-quick: .venv/.dev
	$(PYTEST) -n auto --dist worksteal -m "not slow" $(ARGS)

lint: .venv/.dev .venv-jax/.installed node_modules/.installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/mypy --python-executable .venv-jax/bin/python --cache-dir .mypy_cache/jax \
		--follow-imports silent kaos_env/jaxmarl/*.py train/train_jax.py
	.venv/bin/lint-imports --no-cache
	node_modules/.bin/biome check --error-on-warnings
	node_modules/.bin/tsc

# A warning, such as for a broken link, fails the build. Every page is read again, so that a
# warning is not lost on the second run.
docs: .venv/.docs
	.venv/bin/python -m sphinx --fail-on-warning --fresh-env --quiet docs site
	@echo "Open site/index.html in a browser."

test-frameworks: test-torchrl-tianshou-supersuit test-rllib

test-torchrl-tianshou-supersuit: .venv-frameworks/.installed
	$(PYTEST) tests/frameworks --ignore tests/frameworks/test_rllib.py $(ARGS)

test-rllib: .venv-rllib/.installed
	$(PYTEST) tests/frameworks/test_rllib.py $(ARGS)

test-jax: .venv-jax/.installed
	$(PYTEST) tests/jax_env $(ARGS)

test-install: .venv/.dev
	$(PYTEST) tests/install $(ARGS)

test-lowest: .venv-lowest/.installed
	$(PYTEST) -n auto --dist worksteal $(ARGS)

node_modules/.installed: package.json
	npm install --silent --no-package-lock --no-audit --no-fund
	@touch $@

# torch goes in first and alone, so that no other package's range chooses its build.
%/.torch: constraints.txt
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("kaos-env needs Python 3.11 to 3.14; name one, as in: make PYTHON=python3.14")'
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(INSTALL) $(if $(TORCH_INDEX),--index-url '$(TORCH_INDEX)') torch
	@touch $@

.venv/.installed: .venv/.torch pyproject.toml
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: .venv/.torch pyproject.toml
	$(INSTALL) --editable '.[dev]'
	@touch .venv/.installed .venv/.docs $@

.venv/.docs: .venv/.torch pyproject.toml
	$(INSTALL) --editable '.[docs]'
	@touch .venv/.installed $@

.venv-frameworks/.installed: .venv-frameworks/.torch pyproject.toml tests/frameworks/requirements.txt
	$(INSTALL) --editable . hypothesis pytest --requirement tests/frameworks/requirements.txt
	@touch $@

.venv-rllib/.installed: .venv-rllib/.torch pyproject.toml tests/frameworks/requirements-rllib.txt
	$(INSTALL) --editable . hypothesis pytest --requirement tests/frameworks/requirements-rllib.txt
	@touch $@

# A light install with the jax extra's libraries, which shows that they need no torch. It is
# separate because JaxMARL holds Gymnasium at an older version.
.venv-jax/.installed: pyproject.toml requirements-light.txt
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(INSTALL) --requirement requirements-light.txt jaxmarl optax hypothesis pytest
	$(INSTALL) --no-deps --editable .
	@touch $@

# Without build isolation, the lowest hatchling builds the project too. torch stays as
# constraints.txt has it.
.venv-lowest/.installed: .venv-lowest/.torch pyproject.toml tests/install/lowest_versions.py
	$(@D)/bin/python tests/install/lowest_versions.py | grep -v '^torch==' > $(@D)/pins.txt
	$(INSTALL) --requirement $(@D)/pins.txt editables
	$(INSTALL) --requirement $(@D)/pins.txt --no-build-isolation --editable '.[test]'
	@touch $@
