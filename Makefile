PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
VENV := .venv
BIN := $(VENV)/bin
EXTRAS := s3 gcs dataflow vectors zh ja th nif spacy hf serve
PLATFORMS := x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin
# uv installs the pinned versions in a fraction of pip's time.
UV := UV_SYSTEM_CERTS=1 $(BIN)/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode --python $(BIN)/python

.PHONY: quickstart test test-flink lock

quickstart: $(VENV)/run.stamp
	$(BIN)/xel quickstart

test: $(VENV)/test.stamp $(VENV)/gensim.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-flink: $(VENV)/test.stamp .flink/jars
	$(BIN)/python deploy/flink/isolated.py $(BIN)/pytest -m flink tests/pipelines/test_flink.py

lock: $(BIN)/uv
	$(UV) pip compile --quiet pyproject.toml $(EXTRAS:%=--extra %) --group test --universal \
		--python-version $(PYTHON_VERSION) --no-header --no-annotate --output-file requirements.txt
	@# Fails if a core dependency lacks a wheel.
	for platform in $(PLATFORMS); do \
		MACOSX_DEPLOYMENT_TARGET=14.0 $(UV) pip compile --quiet pyproject.toml --constraint requirements.txt \
			--only-binary :all: --python-platform $$platform --python-version $(PYTHON_VERSION) > /dev/null || exit 1; \
	done

$(BIN)/uv: .python-version
	$(PYTHON) -m venv --clear $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv==0.14.0

$(VENV)/run.stamp: $(BIN)/uv pyproject.toml requirements.txt
	$(INSTALL) --constraint requirements.txt --editable .
	touch $@

$(VENV)/test.stamp: $(BIN)/uv pyproject.toml requirements.txt
	$(INSTALL) --requirement requirements.txt --editable .
	touch $@

$(VENV)/gensim.stamp: deploy/install_gensim.py | $(VENV)/test.stamp
	CFLAGS=-O1 CXXFLAGS=-O1 $(BIN)/python $<
	touch $@

.flink/jars: deploy/flink/pom.xml
	rm -rf $@ $@.part
	mvn --quiet --batch-mode --file $< validate dependency:copy-dependencies -DoutputDirectory="$(CURDIR)/$@.part"
	mv $@.part $@
