package cleanup

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

// distribution is a Kubernetes that keeps its node outside kubeadm's folders.
// The facts are those of each one's installer and uninstaller.
type distribution struct {
	name string
	// services are patterns, in the order of stopping: first what would start the others.
	services []string
	// runtimeService runs its containerd, unless one of the services does.
	runtimeService string
	// socket is that of its own containerd, and runtimeDirs are where that mounts.
	socket      socket
	runtimeDirs []string
	// kubeletDir is its kubelet's --root-dir.
	kubeletDir string
	areas      []area
	// unitFiles are patterns. They may hold a token, and an installer that finds them does nothing.
	unitFiles []string
	// settings are the patterns of other files that may move an area.
	settings []string
	// volumes is where its own provisioner keeps local volumes.
	volumes string
	snap    string
	// program may also run under a unit that is named after it, such as k3s-edge.service.
	program string
}

var distributions = []distribution{
	{
		// It comes first, since it would install the node again.
		name: "Rancher's agent", services: []string{"rancher-system-agent.service"}, kubeletDir: kubeletDir,
		areas: []area{
			{path: "/var/lib/rancher/agent", own: []string{"rancher2_connection_info.json", "applied"}, secrets: []string{"rancher2_connection_info.json"}},
			{path: "/etc/rancher/agent", own: []string{"config.yaml", "cattle-id"}},
		},
		unitFiles: []string{adminUnits + "/rancher-system-agent.*"},
	},
	rancher("k3s", "k3s"),
	rancher("RKE2", "rke2"),
	{
		name:        "k0s",
		services:    []string{"k0scontroller.service", "k0sworker.service"},
		socket:      "/run/k0s/containerd.sock",
		runtimeDirs: []string{"/run/k0s", "/var/lib/k0s/containerd"},
		kubeletDir:  "/var/lib/k0s/kubelet",
		areas: []area{
			{
				path: "/var/lib/k0s",
				own: []string{
					"bin", "containerd", "db", "etcd", "helmhome", "images", "kubelet", "manifests", "pki",
					"kubelet*.conf", "kubelet-config.yaml", "kubeproxy.conf", "konnectivity.conf", "worker-profile.yaml",
				},
				secrets: []string{"kubelet*.conf", "kubelet/pki/kubelet-client*", "pki/admin.conf", "pki/sa.key", "pki/ca.key", "etcd/*", "db/*"},
				option:  option(`--data-dir`),
			},
			{path: "/etc/k0s", own: []string{"k0s.yaml", "*token*", "containerd.*"}},
			{path: "/run/k0s"},
		},
		unitFiles: under(adminUnits+"/", "k0scontroller.service*", "k0sworker.service*"),
	},
	{
		name:           "MicroK8s",
		services:       under("snap.microk8s.daemon-", "apiserver-kicker.service", "cluster-agent.service", "kube*.service", "*.service"),
		runtimeService: "snap.microk8s.daemon-containerd.service",
		socket:         "/var/snap/microk8s/common/run/containerd.sock",
		runtimeDirs:    under("/var/snap/microk8s/common/", "run/containerd", "var/lib/containerd"),
		kubeletDir:     "/var/snap/microk8s/common/var/lib/kubelet",
		areas: []area{{
			path: "/var/snap/microk8s", own: snapData,
			secrets: []string{"*/credentials/*", "*/certs/*.key", "*/var/kubernetes/backend/*", "common/var/run/etcd/*"},
		}},
		settings: []string{"/var/snap/microk8s/current/args/kubelet"},
		volumes:  "/var/snap/microk8s/common/default-storage",
		snap:     "microk8s",
	},
	{
		name:           "Canonical Kubernetes",
		services:       under("snap.k8s.", "k8sd.service", "kubelet.service", "*.service"),
		runtimeService: "snap.k8s.containerd.service",
		// That of a strictly confined snap. A classic one takes containerd's default paths.
		socket:      "/var/snap/k8s/common/run/containerd.sock",
		runtimeDirs: under("/var/snap/k8s/common/", "run/containerd", "var/lib/containerd"),
		kubeletDir:  kubeletDir,
		areas: []area{{
			path: "/var/snap/k8s", own: snapData,
			secrets: under("common/var/lib/", "k8sd/state/cluster.key", "k8sd/state/database/*", "etcd/data/*", "k8s-dqlite/*"),
		}},
		settings: []string{"/var/snap/k8s/common/args/kubelet"},
		volumes:  "/var/snap/k8s/common/rawfile-storage",
		snap:     "k8s",
	},
}

// snapData has a folder for each revision.
var snapData = []string{"common", "current", "[0-9]*", "x[0-9]*"}

func rancher(name, program string) distribution {
	data, config := "/var/lib/rancher/"+program, "/etc/rancher/"+program
	return distribution{
		name: name, program: program,
		services:    under(program, ".service", "-server.service", "-agent.service"),
		socket:      "/run/k3s/containerd/containerd.sock",
		runtimeDirs: []string{"/run/k3s", data + "/agent/containerd"},
		kubeletDir:  kubeletDir,
		areas: []area{
			{
				path: data, own: []string{"agent", "server", "data", "bin", "storage"},
				secrets: []string{"agent/*.kubeconfig", "agent/*.key", "server/*token", "server/cred/*", "server/tls/*.key", "server/db/*"},
				option:  option(`(?:--)?data-dir|-d|K3S_DATA_DIR|RKE2_DATA_DIR`),
			},
			{path: config, own: []string{program + ".yaml", "config.yaml*", "registries.yaml"}, secrets: []string{program + ".yaml"}},
			{path: "/etc/rancher/node", own: []string{"password"}},
			{path: "/run/k3s"},
		},
		unitFiles: under(adminUnits+"/"+program, ".service*", "-server.service*", "-agent.service*"),
		settings:  []string{config + "/config.yaml", config + "/config.yaml.d/*.yaml", "/etc/default/" + program + "*", "/etc/sysconfig/" + program + "*"},
		volumes:   data + "/storage",
	}
}

func under(prefix string, names ...string) (all []string) {
	for _, name := range names {
		all = append(all, prefix+name)
	}
	return all
}

// distributions returns those that the tenant used.
func (h Host) distributions() []distribution {
	return h.withNamedUnits(slices.DeleteFunc(slices.Clone(distributions), func(d distribution) bool { return !slices.Contains(h.node.Distributions, d.name) }))
}

var startsNode = regexp.MustCompile(`(?m)^ExecStart=\S*/(\w+)[\s\\]+['"]?(server|agent)\b`)

// withNamedUnits adds the units that run a distribution's program as a node. One that only takes its backups is the operator's.
func (h Host) withNamedUnits(ds []distribution) []distribution {
	ds = slices.Clone(ds)
	for i, d := range ds {
		if d.program == "" {
			continue
		}
		for _, path := range h.glob(adminUnits + "/" + d.program + "-*.service") {
			if match := startsNode.FindSubmatch(h.read(path)); match != nil && string(match[1]) == d.program && !strings.ContainsAny(path, `*?[\`) {
				ds[i].services, ds[i].unitFiles = union(slices.Clone(ds[i].services), []string{filepath.Base(path)}), union(slices.Clone(ds[i].unitFiles), []string{path + "*"})
			}
		}
	}
	return ds
}

// usedDistributions names those that hold a node's state, or that the bootstrap
// began to set up. One that the operator has only installed is not among them.
func (h Host) usedDistributions(moves []Move) (names []string) {
	for _, d := range distributions {
		begun := slices.ContainsFunc(h.made.Files, func(path string) bool {
			return rootfs.Within(path, d.areas[0].path) || rootfs.Within(path, d.configDir())
		})
		if begun || h.firstSecret(d.areas, moves, nil) != "" || d.volumes != "" && h.firstMatch(d.volumes, "*", h.kept) != "" {
			names = append(names, d.name)
		}
	}
	return names
}

// configDir is the area that a bootstrap writes to first.
func (d distribution) configDir() string { return d.areas[min(1, len(d.areas)-1)].path }

// KeepingVolumes returns the host whose cleaning spares the distributions' local volumes.
func (h Host) KeepingVolumes() Host {
	for _, d := range h.distributions() {
		if d.volumes != "" && slices.ContainsFunc(h.placesOf(d.volumes), func(p string) bool { return h.firstMatch(p, "*", nil) != "" }) {
			h.keep = slices.Concat(h.keep, []string{d.volumes})
		}
	}
	return h
}
