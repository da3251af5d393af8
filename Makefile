# The capture extra's libraries have no builds for later versions; all else runs on them too.
PYTHON ?= $(firstword $(shell command -v python$$(cat .python-version)) python3)
BIN := .venv/bin

.PHONY: demo test pytest lint benchmark format

# Render a few frames that the bundled model has never seen, and predict on them.
demo: .venv/.installed
	$(BIN)/egopose synthesize --out outputs/demo/frames --frames 18 --seed 7 --image-height 512
	$(BIN)/egopose predict outputs/demo/frames/test/000001/image --out outputs/demo/results --write view --overwrite
	@echo "The pictures are in outputs/demo/results/pictures; open outputs/demo/results/view.html to turn them in 3D."

test: lint pytest

pytest: .venv/.installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder --quiet

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.installed-dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

benchmark: .venv/.installed-dev
	$(BIN)/python -m benchmarks

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 14) or sys.exit("egopose needs Python 3.14 or newer; give PYTHON=python3.14.")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.installed
