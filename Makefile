PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist loadfile
NATIVE := $(wildcard native/*/*.cpp native/*/*.h)
NATIVE_TESTS := $(wildcard tests/*/*.cpp)

.PHONY: build demo docs quick test lint format bench fuzz test-arm gpu-check

build: $(VENV)/.built

demo: build
	$(BIN)/feedline demo build/demo

docs: build $(VENV)/.docs-tools
	$(BIN)/sphinx-build --fail-on-warning --fresh-env --quiet --doctree-dir build/doctrees docs build/site
	@echo "Open build/site/index.html"

# Many tests start a new Python, which would otherwise compile its imports each time.
quick test: export PYTHONDONTWRITEBYTECODE :=

quick: build $(VENV)/.quick-tools
	$(PYTEST) @tests/quick.txt

# The tests come first, so that a slip of formatting does not hide their result.
test: build $(VENV)/.test-tools
	$(PYTEST)
	$(MAKE) lint

lint: build $(VENV)/.test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@$(BIN)/clang-format --dry-run --Werror $(NATIVE) $(NATIVE_TESTS)
	$(BIN)/mypy

format: $(VENV)/.test-tools
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .
	@$(BIN)/clang-format -i $(NATIVE) $(NATIVE_TESTS)

bench: build
	$(BIN)/python benchmarks/compare.py $(ARGS)

# For a Python whose PyTorch suits the card. It fetches nothing: see docs/gpu.md for what it needs.
gpu-check: SITE := $(abspath build/gpu-check)
gpu-check:
	$(PYTHON) -c "import sys, torch; torch.cuda.is_available() or sys.exit('gpu-check needs a GPU')"
	$(PYTHON) -m pip install --quiet --no-index --no-deps --no-build-isolation --upgrade --target $(SITE) .
	PYTHONPATH="$(SITE):$$PYTHONPATH" $(PYTHON) -m pytest tests/gpu
	PYTHONPATH="$(SITE):$$PYTHONPATH" $(PYTHON) benchmarks/gpu.py $(ARGS)

# Needs clang and its sanitizer runtimes. FUZZ_SECONDS is for each target.
FUZZ_SECONDS ?= 900
fuzz: build $(VENV)/.test-tools
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python tests/fuzz/run.py --seconds $(FUZZ_SECONDS) $(ARGS)

# Needs Debian's g++-aarch64-linux-gnu and qemu-user.
test-arm: $(VENV)/.build-tools
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python tests/arm/run.py $(ARGS)

$(VENV)/.build-tools: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(PIP) "pip>=25.1"
	$(PIP) --group build
	@touch $@

# Most of these packages' modules are never imported, and compiling them all takes minutes.
$(VENV)/.test-tools $(VENV)/.quick-tools $(VENV)/.docs-tools: $(VENV)/.%-tools: $(VENV)/.build-tools
	$(PIP) --no-compile --group $*
	@touch $@

$(VENV)/.built: $(VENV)/.build-tools CMakeLists.txt $(NATIVE)
	PATH="$(abspath $(BIN)):$$PATH" $(PIP) --no-build-isolation --editable .
	@touch $@
