# lab/README.md describes these targets.

export CGO_ENABLED := 0

# Prints the path of a pinned tool, and first gets it if it is not cached.
TOOL := go run ./lab/cmd/tool
LAB_TOOLS := etcd kube-apiserver kube-controller-manager kubectl machineset nodelink-controller machine-healthcheck
CLUSTER_API_TOOLS := kube-scheduler cluster-api-core kubeadm-bootstrap kubeadm-control-plane clusterctl
HOST_PACKAGES := systemd-container mmdebstrap debian-archive-keyring iproute2 e2fsprogs ansible-core
VM_PACKAGES := qemu-system-x86 qemu-block-extra ovmf fdisk dosfstools mtools zstd openipmi ipmitool

APIS := coordinator/api/v1alpha1 coordinator/api/infrastructure/v1alpha1
CRDS := packaging/crds
SIMULATION := ./lab/simulation ./agent/simulated ./coordinator/simulated ./lease

.PHONY: build test chaos simulate mutants fuzz test-race test-hosts test-cluster test-vm test-install test-upgrade host-tools vm-tools lint generate demo bench package lab-tools cluster-api-tools

# With no VERSION and no clone this is empty, and the programs say what Go knows.
STAMP = $(if $(filter file,$(origin VERSION)),$$(test -e .git && git describe --tags --always --dirty),v$(VERSION:v%=%))
MODULE := github.com/hostlease/hostlease

# The agent goes into every reinstall, and its debug data is a third of it.
build:
	go build -o bin/ -ldflags="-s -w -X $(MODULE)/agent/internal/status.release=$(STAMP)" ./agent/cmd/hostlease-agent
	go build -o bin/ -ldflags="-X $(MODULE)/coordinator/internal/cli.release=$(STAMP)" ./coordinator/cmd/hostlease-coordinator
	ln -f bin/hostlease-coordinator bin/kubectl-hostlease
	install packaging/kubectl/kubectl_complete-hostlease bin/

# The race detector doubles the time of the end-to-end tests; test-race has them too.
test: lab-tools cluster-api-tools
	CGO_ENABLED=1 go test -race $(TESTFLAGS) $$(go list ./... | grep -v /lab/e2e)
	go test -tags simulation $(TESTFLAGS) ./lab/simulation
	go test -timeout 30m $(TESTFLAGS) ./lab/e2e
	@command -v ipmi_sim >/dev/null && command -v ipmitool >/dev/null && command -v promtool >/dev/null || \
	echo "Tests on ipmi_sim or Prometheus were skipped; 'apt-get install openipmi ipmitool prometheus' gets what they need." >&2
	@command -v helm >/dev/null || echo "The chart's tests were skipped; they need helm." >&2

test-race: lab-tools cluster-api-tools
	CGO_ENABLED=1 go test -race -timeout 40m $(TESTFLAGS) ./lab/e2e

# Needs root. The lab itself installs and caches the hosts' system.
test-hosts: host-tools lab-tools cluster-api-tools
	go test -tags hosts -count=1 -timeout 30m $(TESTFLAGS) ./lab/hosts

# Needs root, and is too slow for CI. It prints each step's time.
test-cluster: host-tools lab-tools cluster-api-tools
	go test -tags cluster -count=1 -timeout 60m -v $(TESTFLAGS) ./lab/wholecluster

host-tools:
	@[ "$$(id -u)" = 0 ] || { echo "Container hosts need root." >&2; exit 1; }
	@for program in systemd-nspawn mmdebstrap ip mkfs.ext4 ansible-playbook; do command -v $$program >/dev/null || { \
		apt-get update && apt-get install --yes --no-install-recommends $(HOST_PACKAGES); exit; }; done

# Needs root, and is too slow for CI.
test-vm: vm-tools lab-tools cluster-api-tools
	go test -tags vm -count=1 -timeout 90m $(TESTFLAGS) ./lab/vm

vm-tools: host-tools
	@for program in qemu-system-x86_64 sfdisk mkfs.vfat mcopy zstd ipmi_sim ipmitool; do command -v $$program >/dev/null && ls /usr/lib/*/qemu/block-curl.so >/dev/null 2>&1 || { \
		apt-get update && apt-get install --yes --no-install-recommends $(VM_PACKAGES); exit; }; done

test-install: lab-tools cluster-api-tools
	go test -count=1 -timeout 20m -tags install -run TestInstalledPrograms ./lab/e2e

# lab/internal/tools/released.go names the commit that it upgrades from.
test-upgrade: lab-tools cluster-api-tools
	go test -tags upgrade -count=1 -timeout 20m $(TESTFLAGS) ./lab/upgrade

chaos: lab-tools cluster-api-tools
	go test -tags chaos -count=1 -timeout 0 -v ./lab/chaos $(CHAOSFLAGS)

# SEED=0 chooses one.
SEED ?= 0
SCHEDULES ?= 1000000
simulate:
	go test -tags simulation -count=1 -timeout 0 -v -run TestSchedules ./lab/simulation -seed $(SEED) -schedules $(SCHEDULES)

mutants:
	go test -tags simulation,mutants -count=1 -timeout 0 -v -run TestMutants $(TESTFLAGS) ./lab/simulation

# go test fuzzes one target at a time.
FUZZTIME ?= 5m
fuzz:
	@set -e; for file in $$(grep -rl --include=fuzz_test.go '^func Fuzz' agent bmc coordinator lease); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' $$file); do echo "$$target"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s $(TESTFLAGS) ./$${file%/*}; done; done

lint:
	go vet ./...
	go vet -tags crashpoints ./agent/...
	go vet -tags chaos,clockjumps ./lab/chaos ./agent/internal/clock
	go vet -tags simulation,mutants $(SIMULATION)
	go vet -tags hosts,cluster,vm ./lab/hosts ./lab/wholecluster ./lab/vm
	go vet -tags install,upgrade ./lab/e2e ./lab/upgrade
	"$$($(TOOL) golangci-lint)" run ./...
	lint=$$($(TOOL) golangci-lint) && cd packaging/build && go vet . && "$$lint" run .
	"$$($(TOOL) golangci-lint)" run --build-tags crashpoints ./agent/...
	"$$($(TOOL) golangci-lint)" run --build-tags chaos,clockjumps ./lab/chaos ./agent/internal/clock
	"$$($(TOOL) golangci-lint)" run --build-tags simulation,mutants $(SIMULATION)
	"$$($(TOOL) golangci-lint)" run --build-tags hosts,cluster,vm,install,upgrade ./lab/hosts ./lab/wholecluster ./lab/vm ./lab/e2e ./lab/upgrade
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && generator=$$($(TOOL) controller-gen) && \
	"$$generator" crd paths=./coordinator/api/... output:crd:dir="$$fresh" && diff -ru $(CRDS) "$$fresh" && \
	(for api in $(APIS); do "$$generator" object paths=./$$api output:stdout | diff -u $$api/zz_generated.deepcopy.go - || exit; done) && \
	go run ./lab/cmd/reference | diff -u docs/reference.md - || \
	{ echo "Generated files are not current; run 'make generate'." >&2; exit 1; }

generate:
	"$$($(TOOL) controller-gen)" object crd paths=./coordinator/api/... output:crd:dir=$(CRDS)
	go run ./lab/cmd/reference >docs/reference.md

# KEEP=1 leaves the lab running until Ctrl-C. API is openshift or cluster-api.
# Under Cluster API the demo gets its own tools, before it leaves the network.
demo: $(if $(filter-out openshift,$(API)),,lab-tools)
	@demo=$$($(TOOL) demo) && exec "$$demo" $(if $(KEEP),--keep) $(if $(API),--api='$(API)')

bench: lab-tools
	@bench=$$($(TOOL) bench) && "$$bench" $(BENCHFLAGS)
	$(if $(findstring -only,$(BENCHFLAGS)),,@go run ./lab/cmd/joinbench)

VERSION ?= 0.1.0
IMAGE ?= localhost/hostlease-coordinator
package:
	cd packaging/build && go build -o ../../.cache/package .
	.cache/package -version '$(VERSION:v%=%)' -image '$(IMAGE)' $(PACKAGEFLAGS)

# The lab would get these itself, but then under a test's timeout, or with a
# cluster already running.
lab-tools:
	@$(TOOL) $(LAB_TOOLS) >/dev/null

cluster-api-tools:
	@$(TOOL) $(CLUSTER_API_TOOLS) >/dev/null
