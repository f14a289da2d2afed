package cleanup

import (
	"path/filepath"
	"regexp"
	"slices"
)

const (
	kubernetesDir = "/etc/kubernetes"
	kubeletDir    = "/var/lib/kubelet"
	// ContainerLogs gets a link for each container that a kubelet starts.
	ContainerLogs = "/var/log/containers"
)

// area is a folder that holds a node's state. Its lists are patterns from that folder.
type area struct {
	path string
	// own has the names that the node's programs make in it. Where the area has
	// been moved to a folder that others may use too, only these go.
	own []string
	// inputs are the names that an operator puts there for the node.
	inputs []string
	// secrets are credentials and datastores. A node that is only installed has none.
	secrets []string
	// marks show, as secrets do, that a node has used the folder.
	marks []string
	// option finds the setting that moves it.
	option *regexp.Regexp
}

// option matches a flag, YAML key or variable with its path, as in a unit file
// that quotes each word and puts it on a line of its own.
func option(names string) *regexp.Regexp {
	return regexp.MustCompile(`(?:^|[\s'"=])(?:` + names + `)(?:[=:\s'"]|\\\n)+(/[^\s'"\\]+)`)
}

var (
	podLogs       = []string{"*_*_????????*"} // NAMESPACE_POD_UID
	containerLogs = []string{"*_*_*-*.log"}
	kubeletInputs = []string{"config.json", "seccomp"}
	kubeletOption = option(`(?:--)?(?:kubelet-)?root-dir`)
)

// kubeadmAreas serve OpenShift too, and in part every distribution.
var kubeadmAreas = []area{
	{
		path: kubernetesDir,
		own: []string{
			"admin.conf", "super-admin.conf", "kubelet.conf", "bootstrap-kubelet.conf", "controller-manager.conf", "scheduler.conf",
			"kubeconfig", "pki", "manifests", "static-pod-resources", "tmp",
		},
		inputs:  []string{"*.yaml", "*.yml", "*.json", "*.crt", "patches"},
		secrets: []string{"*.conf", "kubeconfig", "pki/*.key", "static-pod-resources/*"},
	},
	{
		path: kubeletDir,
		own: []string{
			"pods", "plugins", "plugins_registry", "pod-resources", "device-plugins", "checkpoints", "image_manager", "*_manager_state", "*_pods_state",
			"pki", "kubeconfig", "*kubelet.conf", "config.yaml", "instance-config.yaml", "kubeadm-flags.env",
		},
		inputs:  kubeletInputs,
		secrets: []string{"kubeconfig", "pki/kubelet-client*"},
		marks:   []string{"pods"},
		option:  kubeletOption,
	},
	{path: "/var/lib/etcd", own: []string{"member"}, secrets: []string{"*"}},
	{path: "/var/log/pods", own: podLogs, marks: podLogs},
	{path: ContainerLogs, own: containerLogs, marks: containerLogs},
	{path: cniConfigDir, own: []string{"*.conflist", "*kubeconfig*", "multus.d", "whereabouts.d"}, inputs: []string{"*.conf"}},
	{path: cniStateDir, own: []string{"networks", "results", "flannel", "multus"}},
	{path: "/var/lib/calico", own: []string{"nodename", "mtu"}},
	{path: "/run/flannel", own: []string{"subnet.env"}},
	{path: "/run/kubeadm", own: []string{"kubeadm*"}},
	{path: "/run/cluster-api", own: []string{"bootstrap-success.complete"}},
}

// cleanedPaths are the folders that every cleaning removes, or removes from.
var cleanedPaths = pathsOf(kubeadmAreas)

// PathsToClean adds those of the node that is on the host now.
func (h Host) PathsToClean() []string {
	h, node := h.WithNodeInfo(NodeInfo{})
	paths := pathsOf(h.areas())
	for _, m := range node.Moves {
		paths = union(paths, []string{m.To})
	}
	return paths
}

// CleanablePaths adds those of every distribution.
func CleanablePaths() []string { return pathsOf(allAreas()) }

func pathsOf(areas []area) (paths []string) {
	for _, a := range areas {
		paths = append(paths, a.path)
	}
	return union(nil, paths)
}

func areasOf(ds []distribution) []area {
	all := slices.Clone(kubeadmAreas)
	for _, d := range ds {
		all = append(all, d.areas...)
	}
	return all
}

func allAreas() []area { return areasOf(distributions) }

// areas are those of this host's tenant.
func (h Host) areas() []area { return areasOf(h.distributions()) }

func (a area) owns(name string) bool { return matchesAny(name, a.own) }

func matchesAny(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		match, _ := filepath.Match(pattern, name) // fails only on a bad pattern
		return match
	})
}
