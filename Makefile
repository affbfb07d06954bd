PYTHON ?= python3
PREFIX ?= $(HOME)/.local
VENV ?= .venv
PYTEST_ARGS ?=
STRESS_OPERATIONS ?= 1000
CLIENTS ?= .tools/clients

BIN := $(abspath $(VENV))/bin
APP := $(PREFIX)/share/git-agentwt
CHECK_PYTHON := $(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed; name one with PYTHON=")'

.PHONY: help demo screenshot man test lint stress mutants clients bench install uninstall clean

help:
	@echo "make demo     play a backlog with a scripted agent"
	@echo "make test     run the tests (also: lint, stress, mutants, clients, bench)"
	@echo "make install  install the command and its man page under $(PREFIX)"

$(VENV)/ready: setup.cfg
	@$(CHECK_PYTHON)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@

.tools/demo/ready: setup.cfg
	@$(CHECK_PYTHON)
	$(PYTHON) -m venv .tools/demo
	.tools/demo/bin/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

demo: .tools/demo/ready
	@PATH="$(abspath .tools/demo/bin):$$PATH" sh docs/demo.sh

screenshot: $(VENV)/ready
	PATH="$(BIN):$$PATH" $(BIN)/python docs/screenshot.py docs/dashboard.svg

man: $(VENV)/ready
	$(BIN)/python docs/manual.py

test: $(VENV)/ready
	$(BIN)/python -m pytest -q -n 4 --dist worksteal -m 'not stress' $(PYTEST_ARGS)

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	shellcheck hooks/pre-remove hooks/post-checkout docs/demo.sh .ci/run .ci/bare tests/project/make-state-*.sh
	mandoc -Tlint man/git-agentwt.1

stress: $(VENV)/ready
	$(BIN)/python -m pytest -q -n 3 --dist worksteal -m stress $(PYTEST_ARGS)
	STRESS_CALLERS=64 STRESS_OPERATIONS=$(STRESS_OPERATIONS) $(BIN)/python -m pytest -q -s tests/whole/test_concurrency.py

mutants: $(VENV)/ready
	$(BIN)/python tests/mutants/run.py $(MUTANTS)

# The real agent clients, against a scripted model, in a network that has only loopback.
clients: $(VENV)/ready
	npm install --silent --prefix $(CLIENTS) @anthropic-ai/claude-code @openai/codex @google/gemini-cli @qwen-code/qwen-code
	CLIENTS=$(abspath $(CLIENTS))/node_modules/.bin unshare --net --map-root-user sh -c \
		'ip link set lo up && exec "$$@"' sh $(BIN)/python -m pytest -q tests/clients/real_clients.py $(PYTEST_ARGS)

bench: $(VENV)/ready
	$(BIN)/python tests/bench/bench.py $(BENCH_ARGS)

install:
	@$(CHECK_PYTHON)
	$(PYTHON) -m venv --clear "$(APP)"
	"$(APP)/bin/python" -m pip install --quiet --disable-pip-version-check '.[mcp,ui]'
	mkdir -p "$(PREFIX)/bin" "$(PREFIX)/share/man/man1"
	ln -sf "$(APP)/bin/git-agentwt" "$(PREFIX)/bin/"
	ln -sf "$(APP)/share/man/man1/git-agentwt.1" "$(PREFIX)/share/man/man1/"
	@case ":$$PATH:" in *":$(PREFIX)/bin:"*) ;; *) echo 'Now add it to your PATH: export PATH="$(PREFIX)/bin:$$PATH"' ;; esac

uninstall:
	rm -rf "$(APP)"
	rm -f "$(PREFIX)/bin/git-agentwt" "$(PREFIX)/share/man/man1/git-agentwt.1"

clean:
	rm -rf $(VENV) .tools build dist *.egg-info .hypothesis .mypy_cache .pytest_cache .ruff_cache
