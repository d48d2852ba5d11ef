PYTHON_VERSION := $(file < .python-version)
BIN := .venv/bin
# Arguments with which an interpreter exits with status 0 only if it runs and has that version.
CHECK_VERSION := -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(PYTHON_VERSION)")'
# Every match on PATH is a candidate, because a pyenv shim can exist, fail, and shadow a working interpreter.
PYTHON_CANDIDATES = $(PYTHON) $(wildcard $(foreach directory,$(subst :, ,$(PATH)),\
	$(directory)/python$(PYTHON_VERSION) $(directory)/python3))
CONDA_PYTHON := $(CURDIR)/.cache/python
PROTO_OUT ?= src
PROTOC := $(BIN)/python -m grpc_tools.protoc -I src --plugin=protoc-gen-mypy=$(BIN)/protoc-gen-mypy \
	--plugin=protoc-gen-mypy_grpc=$(BIN)/protoc-gen-mypy_grpc

.PHONY: demo test test-fast install create-venv lint protos check-protos lock redis browser tools vendor

demo: .venv/installed
	$(BIN)/roadice demo

test: .venv/installed redis browser tools
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

test-fast: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m "not slow"

lint: .venv/installed check-protos
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

# uv is quicker than pip. The lock is a list of constraints, so a CPU build of torch installs no CUDA library.
.venv/installed: requirements.lock pyproject.toml $(shell $(BIN)/python $(CHECK_VERSION) 2>/dev/null && \
		test -x $(BIN)/pip || echo create-venv)
	@echo "Installing roadice and its dependencies into .venv"
	$(if $(shell command -v uv),uv pip install --compile-bytecode --python $(BIN)/python,$(BIN)/python -m pip install) \
		--quiet --constraint requirements.lock --editable '.[dev,weather]'
	touch $@

# An existing .venv is replaced only after an interpreter has been found.
create-venv:
	@find_python() { \
		for python in "$$@"; do "$$python" $(CHECK_VERSION) 2>/dev/null && return; done; return 1; \
	}; \
	find_python $(PYTHON_CANDIDATES) "$(CONDA_PYTHON)/bin/python" || \
	{ command -v uv >/dev/null && \
		find_python "$$(uv run --no-project --isolated --python $(PYTHON_VERSION) \
			python -c 'import os, sys; print(os.path.realpath(sys.executable))')"; } || \
	{ command -v micromamba >/dev/null && micromamba create --quiet --yes --prefix "$(CONDA_PYTHON)" \
		--channel conda-forge python=$(PYTHON_VERSION) && find_python "$(CONDA_PYTHON)/bin/python"; } || \
	{ printf '%s\n' >&2 \
		"roadice needs Python $(PYTHON_VERSION), which was not found. Do one of these, then run make again:" \
		"  - Install uv, which downloads it: https://docs.astral.sh/uv/getting-started/installation/" \
		"  - Install it so that python$(PYTHON_VERSION) is on PATH, or pass PYTHON=/path/to/python$(PYTHON_VERSION)."; \
		exit 1; }; \
	echo "Creating .venv with $$python"; \
	"$$python" -m venv --clear .venv

# The console's tests drive Debian's Chromium and Firefox. Where they cannot be installed they are skipped, except under CI=true.
browser:
	@command -v chromium >/dev/null || { apt-get update -qq && apt-get install -y -qq chromium fonts-noto-cjk; } || \
	echo "Install chromium to run the console's tests."
	@command -v firefox-esr >/dev/null || { apt-get update -qq && apt-get install -y -qq --no-install-recommends firefox-esr; } || \
	echo "Install firefox-esr to run the console's tests in Firefox."

redis:
	@command -v redis-server >/dev/null || { apt-get update -qq && apt-get install -y -qq redis-server; } || \
	echo "Install redis-server to run the tests of the Redis store and of faults."

# For the tests of k8s/ and of the archive. Debian 12 has neither kustomize nor MinIO, so those come from conda-forge.
tools: .venv/installed
	@command -v prometheus >/dev/null && command -v promtool >/dev/null && command -v openssl >/dev/null || \
	{ apt-get update -qq && apt-get install -y -qq --no-install-recommends prometheus openssl; } || \
	echo "Install prometheus, promtool and openssl to run the tests of k8s/."
	@test -x .venv/tools/bin/kustomize -a -x .venv/tools/bin/minio || { command -v kustomize && command -v minio; } >/dev/null || \
	micromamba create --quiet --yes --prefix "$(CURDIR)/.venv/tools" --channel conda-forge kustomize=5.8.1 minio-server || \
	echo "Install kustomize and minio to run the tests of k8s/ and of the archive."

vendor:
	bash gateway/web/vendor.sh

protos:
	$(PROTOC) --python_out=$(PROTO_OUT) --mypy_out=quiet:$(PROTO_OUT) src/roadice/protos/*.proto
	$(PROTOC) --grpc_python_out=$(PROTO_OUT) --mypy_grpc_out=quiet:$(PROTO_OUT) \
		$(shell grep -l "^service " src/roadice/protos/*.proto)

check-protos: .venv/installed
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && $(MAKE) --silent protos PROTO_OUT="$$fresh" && \
	diff --exclude='*.proto' --exclude='__*' --exclude=enums.py "$$fresh/roadice/protos" protos || \
	{ echo "The generated code is not current: run make protos"; exit 1; }

# Keeps each pin that pyproject.toml still allows. `make lock LOCK_OPTIONS=--upgrade` moves to the latest releases.
lock:
	$(firstword $(wildcard $(BIN)/uv) uv) pip compile pyproject.toml --extra dev --extra weather --quiet --no-annotate \
		--python-version $(PYTHON_VERSION) --python-platform x86_64-manylinux_2_28 \
		--custom-compile-command "make lock" --output-file requirements.lock $(LOCK_OPTIONS)
