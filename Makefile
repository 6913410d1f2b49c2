# TOOLS_DIR   a folder that already holds the programs of .ci/tools.txt
# CORPUS_DIR  real releases and charts; the tests that need them run when it is set

TOOLS := $(or $(TOOLS_DIR),.tools/bin)

.PHONY: test check generate tools

# Runs every test, on real API servers.
test: tools
	cargo test --locked

check: tools
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	$(TOOLS)/shellcheck .ci/run .ci/install-tools

# Rewrites the files that are generated from the types. `make test` fails when one is stale.
generate:
	UPDATE_GENERATED=1 cargo test --locked generated_

tools:
ifndef TOOLS_DIR
	@.ci/install-tools
endif
