# docs/contributing.md describes these targets.

export CGO_ENABLED := 0

# Prints the path of a pinned tool, and first gets it if it is not cached.
TOOL := go run ./lab/cmd/tool
LAB_TOOLS := etcd kube-apiserver kube-controller-manager kubectl machineset nodelink-controller machine-healthcheck

API := coordinator/api/v1alpha1
CRDS := packaging/crds
CONTROLLER_GEN = "$$($(TOOL) controller-gen)" object crd paths=./coordinator/api/...

.PHONY: build test lint generate demo bench lab-tools

build:
	go build -o bin/ ./agent/cmd/hostlease-agent ./coordinator/cmd/hostlease-coordinator

test: lab-tools
	CGO_ENABLED=1 go test -race -timeout 20m $(TESTFLAGS) ./...
	@command -v ipmi_sim >/dev/null && command -v ipmitool >/dev/null || \
	echo "The tests on ipmi_sim were skipped; 'apt-get install openipmi ipmitool' gets what they need." >&2

lint:
	go vet ./...
	go vet -tags crashpoints ./agent/...
	"$$($(TOOL) golangci-lint)" run ./...
	"$$($(TOOL) golangci-lint)" run --build-tags crashpoints ./agent/...
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && \
	$(CONTROLLER_GEN) output:object:dir="$$fresh" output:crd:dir="$$fresh/crds" && \
	diff -u $(API)/zz_generated.deepcopy.go "$$fresh" && diff -ru $(CRDS) "$$fresh/crds" || \
	{ echo "Generated files are not current; run 'make generate'." >&2; exit 1; }

generate:
	$(CONTROLLER_GEN) output:crd:dir=$(CRDS)

# KEEP=1 leaves the lab running until Ctrl-C.
demo: lab-tools
	@demo=$$($(TOOL) demo) && exec "$$demo" $(if $(KEEP),--keep)

bench: lab-tools
	@bench=$$($(TOOL) bench) && exec "$$bench" $(BENCHFLAGS)

# The lab would get these itself, but then under a test's timeout, or with a
# cluster already running.
lab-tools:
	@$(TOOL) $(LAB_TOOLS) >/dev/null
