# The steps of a release. .github/workflows/release.yaml runs them.
#
# IMAGE   the image's name with its registry, and no tag
# CHARTS  where the chart goes, as oci://host/path
# DIST    the folder for all that is built

DIST ?= target/dist
VERSION := $(shell sed -n 's/^appVersion: //p' deploy/chart/Chart.yaml)
OS := $(shell uname -s | tr A-Z a-z)
ARCH := $(shell uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
BINARY = $(or $(CLUSTERSTACK_BIN),$(or $(CARGO_TARGET_DIR),target)/release/clusterstack)
NAMED_IMAGE = $(or $(IMAGE),$(error set IMAGE to a name such as registry.example.org/clusterstack))

.PHONY: binary cli image push-image assets push-chart publish

binary:
ifndef CLUSTERSTACK_BIN
	cargo build --locked --release --bin clusterstack
endif

# The CLI for this machine's platform.
cli: binary
	mkdir -p $(DIST)/assets
	cp $(BINARY) $(DIST)/assets/clusterstack-$(OS)-$(ARCH)

# The image for this machine's architecture, as an OCI layout. It needs Linux, and no container engine.
image: binary
	rm -rf $(DIST)/image-$(ARCH)
	python3 deploy/image.py $(BINARY) $(ARCH) $(VERSION) $(DIST)/image-$(ARCH)

# Pushes each architecture that DIST has, and then one tag for all of them.
push-image: tools
	set -e; for layout in $(DIST)/image-*; do \
		part=$(NAMED_IMAGE):$(VERSION)-$${layout##*-}; \
		$(TOOLS)/crane push "$$layout" "$$part"; \
		set -- "$$@" --manifest "$$part"; \
	done; \
	$(TOOLS)/crane index append --tag $(IMAGE):$(VERSION) "$$@"

# The chart and the manifests with IMAGE in them, and the checksums of those and of every CLI in DIST.
assets: tools
	rm -rf $(DIST)/chart $(DIST)/assets/SHA256SUMS
	mkdir -p $(DIST)/assets
	cp -R deploy/chart $(DIST)/chart
	sed 's|^  repository: clusterstack$$|  repository: $(NAMED_IMAGE)|' deploy/chart/values.yaml >$(DIST)/chart/values.yaml
	$(TOOLS)/helm package $(DIST)/chart --destination $(DIST)/assets
	sed 's|image: "clusterstack:|image: "$(IMAGE):|' deploy/install.yaml >$(DIST)/assets/install.yaml
	sed 's|localhost/clusterstack|$(IMAGE)|' deploy/clusterctl/addon-components.yaml >$(DIST)/assets/addon-components.yaml
	cp deploy/clusterctl/metadata.yaml deploy/monitoring/dashboard.json $(DIST)/assets
	cd $(DIST)/assets && sha256sum -- * >../SHA256SUMS && mv ../SHA256SUMS .

push-chart: tools
	$(TOOLS)/helm push $(DIST)/assets/clusterstack-$(VERSION).tgz $(or $(CHARTS),$(error set CHARTS to oci://host/path))

# The GitHub release, with the assets.
publish:
	gh release create v$(VERSION) --verify-tag --generate-notes $(DIST)/assets/*
