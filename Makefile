# docs/contributing.md describes these targets.

export CGO_ENABLED := 0

# Prints the path of a pinned tool, and first gets it if it is not cached.
TOOL := go run ./lab/cmd/tool
LAB_TOOLS := etcd kube-apiserver kube-controller-manager kubectl machineset nodelink-controller machine-healthcheck
CLUSTER_API_TOOLS := cluster-api-core kubeadm-bootstrap kubeadm-control-plane clusterctl
HOST_PACKAGES := systemd-container mmdebstrap debian-archive-keyring iproute2 e2fsprogs

API := coordinator/api/v1alpha1
CRDS := packaging/crds
CONTROLLER_GEN = "$$($(TOOL) controller-gen)" object crd paths=./coordinator/api/...

.PHONY: build test test-hosts host-tools lint generate demo bench lab-tools cluster-api-tools

build:
	go build -o bin/ ./agent/cmd/hostlease-agent ./coordinator/cmd/hostlease-coordinator

test: lab-tools cluster-api-tools
	CGO_ENABLED=1 go test -race -timeout 20m $(TESTFLAGS) ./...

# Needs root. The lab itself installs and caches the hosts' system.
test-hosts: host-tools lab-tools cluster-api-tools
	go test -tags hosts -count=1 -timeout 30m $(TESTFLAGS) ./lab/hosts

host-tools:
	@[ "$$(id -u)" = 0 ] || { echo "Container hosts need root." >&2; exit 1; }
	@for program in systemd-nspawn mmdebstrap ip mkfs.ext4; do command -v $$program >/dev/null || { \
		apt-get update && apt-get install --yes --no-install-recommends $(HOST_PACKAGES); exit; }; done

lint:
	go vet ./...
	go vet -tags crashpoints ./agent/...
	go vet -tags hosts ./lab/hosts
	"$$($(TOOL) golangci-lint)" run ./...
	"$$($(TOOL) golangci-lint)" run --build-tags crashpoints ./agent/...
	"$$($(TOOL) golangci-lint)" run --build-tags hosts ./lab/hosts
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
	@bench=$$($(TOOL) bench) && "$$bench" $(BENCHFLAGS)
	@go run ./lab/cmd/joinbench

# The lab would get these itself, but then under a test's timeout, or with a
# cluster already running.
lab-tools:
	@$(TOOL) $(LAB_TOOLS) >/dev/null

cluster-api-tools:
	@$(TOOL) $(CLUSTER_API_TOOLS) >/dev/null
