# TOOLS_DIR         a folder that already holds the programs of .ci/tools.txt
# CORPUS_DIR        real releases and charts; the tests that need them run when it is set
# CAPI_DIR          Cluster API with its programs, for `make test-capi`; see docs/testing.md
# CLUSTERSTACK_BIN  a binary to test, show, measure or ship in place of the one built here

include deploy/release.mk
.DEFAULT_GOAL := test

TOOLS := $(or $(TOOLS_DIR),.tools/bin)

.PHONY: test quick test-node test-proof test-capi test-upgrade check generate parity fuzz soak demo bench bench-fleet bench-scale tools node-tools

# The ignored tests that stay out have targets of their own, or rewrite testdata.
WITH_CORPUS := --include-ignored --skip harm::parity --skip corpus::the_upgrade_from --skip operator::capi:: \
	--skip operator::node:: --skip prints_what_helm_4_does --skip ::record_what_an_operator_writes

# Most tests wait for servers much of the time.
export RUST_TEST_THREADS ?= $(shell echo $$((2 * $$(getconf _NPROCESSORS_ONLN))))

# Runs the tests, on real API servers.
test: tools
	cargo test --locked $(if $(CORPUS_DIR),-- $(WITH_CORPUS))
# This lists the tests of `make test-capi` and `make test-node` as ignored.
	$(if $(CORPUS_DIR),cargo test --locked --test suite -- operator::capi:: operator::node::)

# The modules of tests/suite that start no API server and no registry.
QUICK := authoring::guide:: authoring::package:: authoring::validate:: charts:: cli:: harness:: imports:: reasons:: source::

# Runs the tests that need no server. It builds what `make test` builds, so neither makes the other rebuild.
quick: tools
	cargo test --locked --lib -- --skip ::slow::
# The seeded comparisons start real Helm many times, which alone would take most of the minute.
	cargo test --locked --test suite -- --skip operator:: --skip charts::model:: --skip charts::generated:: $(QUICK)

# Runs the operator and its addons as pods of a real node, one test at a time. It needs root.
# TEST=text picks the tests whose path under operator::node starts so.
test-node: node-tools
	tests/node/test-contain
	cargo test --locked --test suite --config 'target."cfg(unix)".runner = "tests/node/contain"' \
		-- --ignored --test-threads=1 operator::node::$(TEST) --skip ::defaults:: $(TEST_FLAGS)

# Rolls bad and harmless releases out on real pods, with the default timing and many at a time. It needs root.
test-proof: node-tools
	cargo test --locked --test suite --config 'target."cfg(unix)".runner = "tests/node/contain"' \
		-- --ignored --test-threads=20 ::defaults::$(TEST) $(TEST_FLAGS)

# Runs the guides to upgrading, moving and migrating, and rollouts that replace Machines.
# All but migrating need real Cluster API, from CAPI_DIR.
test-capi: tools
	cargo test --locked --test suite -- $(if $(CAPI_DIR),--include-ignored --skip operator::capi::machines::) \
		operator::capi:: production::migration::
# These start their own managers, which listen at fixed ports and connect to the clusters that they make.
	$(if $(CAPI_DIR),cargo test --locked --test suite --config 'target."cfg(unix)".runner = "tests/loopback-only"' \
		-- --ignored operator::capi::machines::)

# Renders the corpus beside real Helm 3 and 4, installs it beside each, and takes it from each and back.
# CHART=text picks the charts to install.
parity: export CORPUS_DIR ?= ../shared/corpus
parity: tools
	cargo test --locked --test suite charts::corpus:: -- --ignored
	cargo test --locked --test suite harm::parity:: -- --ignored

# Installs each corpus release with the operator that EARLIER_BIN names, and goes on with this one.
test-upgrade: export CORPUS_DIR ?= ../shared/corpus
test-upgrade: tools
	cargo test --locked --test suite corpus::the_upgrade_from -- --ignored

check: tools
	cargo fmt --all --check
	cargo fmt --check --manifest-path tests/fuzz/Cargo.toml
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo check --locked --manifest-path tests/fuzz/Cargo.toml --examples --features template
	$(TOOLS)/shellcheck .ci/run .ci/install-tools .ci/install-node-tools .ci/unpack-debian \
		tests/loopback-only tests/node/init tests/node/test-contain tests/fuzz/run tests/fuzz/instrument

# Rewrites the files that are generated from the types. `make test` fails when one is stale.
# deploy/crds.yaml is compiled into the binary, so the next build follows a change of it.
generate: tools
	UPDATE_GENERATED=1 cargo test --locked generated_

# Fuzzes each parser for FUZZ_SECONDS. FUZZ=name picks one target.
fuzz:
	tests/fuzz/run $(or $(FUZZ_SECONDS),600) $(FUZZ)

# Kills the operator at 200 points each of installs, rollouts, borrowing and storing content. `make test` does so at a few.
# It also runs all 10,000 histories of the rollout simulation.
soak: tools
	HISTORIES=10000 cargo test --locked --lib rollout::simulation::
	KILLS=200 cargo test --locked --test suite a_kill_at_any_write -- --nocapture

# The main job on real API servers. KEEP=1 keeps them running.
demo: tools
	cargo build --locked --bins --examples
	@cargo run --locked --quiet --example demo

# Measures the release binary against its targets. BENCH=name picks one benchmark.
bench: export CORPUS_DIR ?= $(wildcard ../shared/corpus)
bench: export CLUSTERSTACK_BIN ?= $(or $(CARGO_TARGET_DIR),target)/release/clusterstack
bench: export PROBE_BIN ?= $(or $(CARGO_TARGET_DIR),target)/release/examples/probe
bench: tools
	cargo build --locked --release --workspace --bin clusterstack --example probe
	cargo bench --locked --profile dev --bench targets -- $(BENCH)

# Rollouts to ten API servers and to a thousand Clusters. It needs 6 GiB of memory.
bench-fleet:
	$(MAKE) bench BENCH="fleet thousand waves preview"

# Up to 10,000 distant clusters. It needs 16 GiB of memory, 13,000 file descriptors and 25 minutes.
bench-scale:
	ulimit -n "$$(ulimit -Hn)" && $(MAKE) bench BENCH="$(or $(BENCH),overview repair trips distant tenthousand pods releases renders)"

tools:
ifndef TOOLS_DIR
	@.ci/install-tools
endif

node-tools: tools
ifndef TOOLS_DIR
	@.ci/install-node-tools
endif
