# docs/install.md and docs/contributing.md describe these targets.
.PHONY: setup run check test test-drills test-slow test-installation test-tf215 test-tf1 test-newest lint docs flags bench

# The tests start hundreds of processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

# As if .venv were activated: horovodrun starts its ranks with the `python` on the PATH.
IN_VENV = PATH="$(CURDIR)/.venv/bin:$$PATH"
BESIDE_MAIN = MRC_MAIN_PYTHON="$(CURDIR)/.venv/bin/python"
# Each target sets testpaths, so that a path in ARGS replaces its folder.
PYTEST = -m pytest -n 2 --dist loadfile $(ARGS)

setup:
	@scripts/install.sh main

run: setup
	$(IN_VENV) horovodrun -np 4 python run_mrc.py --task drcd $(ARGS)

check: lint
	@scripts/install.sh main test peers extras
	.venv/bin/python $(PYTEST) -q -o testpaths=tests/unit

test:
	@scripts/install.sh main test peers extras
	.venv/bin/python $(PYTEST) --no-loadscope-reorder

test-drills:
	@scripts/install.sh main test peers extras
	.venv/bin/python $(PYTEST) -o testpaths=tests/integration

test-slow:
	@scripts/install.sh main test peers extras
	.venv/bin/python -m pytest -rP -o testpaths=tests/benchmarks $(ARGS)

test-installation:
	@scripts/install.sh main test extras
	.venv/bin/python -m pytest -o testpaths=tests/installation $(ARGS)

test-tf215: setup
	@scripts/install.sh tf215 test
	$(BESIDE_MAIN) .venv-tf215/bin/python $(PYTEST) -o testpaths=tests/stacks

ifeq ($(shell uname -m),x86_64)
test-tf1: setup
	@scripts/install.sh tf1 test
	$(BESIDE_MAIN) .venv-tf1/bin/python $(PYTEST) -o testpaths=tests/stacks
else
test-tf1:
	@echo "SKIPPED test-tf1: TensorFlow 1.15 exists for x86-64 only, and this is $$(uname -m)."
endif

test-newest: setup
	@scripts/install.sh newest test
	$(BESIDE_MAIN) .venv-newest/bin/python $(PYTEST) -o testpaths=tests/stacks --ignore tests/stacks/horovod

lint:
	@scripts/install.sh main lint
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports --no-logo

docs:
	@scripts/install.sh main docs
	.venv/bin/mkdocs build --strict

flags: setup
	page=$$(.venv/bin/python -m scripts.flags_page) && printf '%s\n' "$$page" >docs/flags.md

bench:
	@scripts/install.sh main peers extras
	$(IN_VENV) python -m benchmarks $(ARGS)
