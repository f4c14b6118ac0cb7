# Every target does its own set-up. Needs Python 3.11 or later, git and make.
PYTHON ?= python3
WORKERS ?= 3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
OLD_KAFKA := HEADRACE_BROKER_VERSION=3.9.2

.PHONY: demo test test-unit test-properties test-parity test-simulation test-kafka test-sinks test-cluster test-browser cluster-demo ui-demo chaos bench lint generate compiled
.PHONY: bench-autoscale bench-simulation bench-fleet bench-bounds bench-failover bench-resize bench-outside bench-meters bench-nexmark schedules differential capture-cdc test-kafka-3.9

demo: .venv/runtime-installed
	@$(BIN)/headrace run examples/wordcount/streamapp.yaml \
		--input wordcount-input=examples/wordcount/book.txt | $(BIN)/python examples/wordcount/top_words.py

# Most tests wait for a broker, so several run at once. The chaos run and the cluster get the machine.
test: compiled
	$(BIN)/pytest -n $(WORKERS) --dist loadgroup --no-loadscope-reorder \
		--ignore tests/chaos --ignore tests/cluster -m "not long" $(PYTEST_ARGS)
	$(OLD_KAFKA) $(BIN)/pytest -n 2 --dist loadgroup tests/kafka -m core $(PYTEST_ARGS)
	$(BIN)/pytest tests/chaos tests/cluster -m "not long" $(PYTEST_ARGS)

test-unit: compiled
	$(BIN)/pytest -n 2 tests/unit $(PYTEST_ARGS)

test-properties test-parity test-simulation test-kafka test-sinks test-cluster test-browser: test-%: .venv/dev-installed
	$(BIN)/pytest tests/$* $(PYTEST_ARGS)

test-kafka-3.9: .venv/dev-installed
	$(OLD_KAFKA) $(BIN)/pytest tests/kafka $(PYTEST_ARGS)

# KEEP=1 leaves the cluster up until Ctrl-C.
cluster-demo: .venv/dev-installed
	@$(BIN)/python -m tests.cluster.demo $(if $(KEEP),--keep)

# Runs until Ctrl-C. NO_BROWSER=1 only prints the console's address.
ui-demo: .venv/dev-installed
	@$(BIN)/python -m tests.browser.demo $(if $(NO_BROWSER),--no-browser)

# Writes build/chaos.json. Options go in CHAOS_ARGS, such as "--seed 7 --faults 500".
chaos: compiled
	$(BIN)/python -m tests.chaos.run $(CHAOS_ARGS)

# Writes build/schedules.json. Options go in SCHEDULES_ARGS, such as "--schedules 5000" or "--replay 17".
schedules: compiled
	$(BIN)/python -m tests.simulation.run $(SCHEDULES_ARGS)

# Writes build/bench.json. Options go in BENCH_ARGS, such as "map window --runs 1".
bench: compiled
	$(BIN)/python -m benchmarks.throughput.run $(BENCH_ARGS)

# Each writes build/<name>.json. See docs/scaling.md and docs/performance.md.
bench-autoscale bench-simulation bench-fleet bench-bounds bench-failover bench-resize bench-outside bench-meters: bench-%: compiled
	$(BIN)/python -m benchmarks.$*.run $(BENCH_ARGS)

# Headrace against Flink. Writes build/nexmark.json. Options go in BENCH_ARGS, such as "q5 --systems headrace".
bench-nexmark: compiled
	$(BIN)/python -m benchmarks.nexmark.run $(BENCH_ARGS)

# Writes build/differential.json. Options go in DIFFERENTIAL_ARGS, such as "--seed 7 --apps 20".
differential: compiled
	$(BIN)/python -m tests.differential.run $(DIFFERENTIAL_ARGS)

# Records again what Debezium writes for examples/cdc and tests/cdc. Needs PostgreSQL's programs.
capture-cdc: .venv/dev-installed
	$(BIN)/python -m tests.cdc.capture

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites the files that are generated from the StreamApp model.
generate: .venv/dev-installed
	$(BIN)/python -m headrace_operator.crd

# As in an installed package. Under PYTHONDONTWRITEBYTECODE, every thread would compile its modules anew.
compiled: .venv/dev-installed
	@$(BIN)/python -m compileall -q runtime operator

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/runtime-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/dev-installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[operator,dev]'
	@touch $@ .venv/runtime-installed
