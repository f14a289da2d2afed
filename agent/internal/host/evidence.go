package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// telltales are where kubeadm and OpenShift keep a node's credentials and
// etcd's data. A kubelet that is only installed leaves none of them.
var telltales = []string{
	"/etc/kubernetes/*.conf",
	"/etc/kubernetes/kubeconfig",
	"/etc/kubernetes/pki/*.key",
	"/etc/kubernetes/static-pod-resources/*",
	"/var/lib/kubelet/kubeconfig",
	"/var/lib/kubelet/pki/kubelet-client*",
	"/var/lib/etcd/*",
}

// lostAndFound belongs to the file system of a disk, not to its tenant.
const lostAndFound = "lost+found"

// Evidence names the credentials and etcd data on the host, one path for each
// kind. A place that cannot be read counts: it might hold them.
func (h Host) Evidence() []string {
	var found []string
	for _, pattern := range telltales {
		if path := h.firstMatch(pattern); path != "" {
			found = append(found, path)
		}
	}
	return found
}

func (h Host) firstMatch(pattern string) string {
	folder, name := filepath.Split(pattern)
	entries, err := os.ReadDir(filepath.Join(h.root, folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return fmt.Sprintf("%s cannot be checked: %v", pattern, errors.Unwrap(err))
	}
	for _, entry := range entries {
		if match, _ := filepath.Match(name, entry.Name()); match && entry.Name() != lostAndFound {
			return folder + entry.Name()
		}
	}
	return ""
}
