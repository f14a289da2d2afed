package cleanup

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/agent/internal/system/proc"
)

// tree makes files, and for "a -> b" links, in a new folder.
func tree(t *testing.T, entries ...string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, " -> ")
		path := filepath.Join(dir, name)
		if err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o755)); isLink {
			err = cmp.Or(err, os.Symlink(target, path))
		} else {
			err = cmp.Or(err, os.WriteFile(path, nil, 0o600))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func files(t *testing.T, dir string) (names []string) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			names = append(names, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func TestEvidence(t *testing.T) {
	for path, want := range map[string]bool{
		"/etc/kubernetes/kubelet.conf":                    true,
		"/etc/kubernetes/bootstrap-kubelet.conf":          true,
		"/etc/kubernetes/pki/ca.key":                      true,
		"/etc/kubernetes/kubeconfig":                      true,
		"/var/lib/kubelet/kubeconfig":                     true,
		"/var/lib/kubelet/pki/kubelet-client-current.pem": true,
		"/var/lib/etcd/member":                            true,
		"/var/lib/etcd/lost+found":                        false,
		"/var/lib/kubelet/pki/kubelet.crt":                false,
		"/etc/kubernetes/manifests/.kubelet-keep":         false,
	} {
		if got := testHost(tree(t, path)).Evidence(); slices.Equal(got, []string{path}) != want || !want && got != nil {
			t.Errorf("with %s the evidence is %v", path, got)
		}
	}
	if got := testHost(tree(t, "var/lib/etcd -> etcd")).Evidence(); len(got) != 1 {
		t.Errorf("a place that cannot be read gave %v", got)
	}
}

func TestRemoveData(t *testing.T) {
	for name, tc := range map[string]struct {
		before, keep, mounts, after []string
		fault                       string
		adopted                     bool
	}{
		"only the documented paths go": {
			before: []string{"r/etc/kubernetes/pki/ca.key", "r/etc/kubernetes.bak", "r/var/lib/etcd/member/wal", "r/var/lib/kubelet"},
			after:  []string{"r/etc/kubernetes.bak"},
		},
		"kept paths stay": {
			before: []string{"r/etc/kubernetes/a", "r/var/lib/kubelet/p/a/x", "r/var/lib/kubelet/p/ab"},
			keep:   []string{"/etc", "/var/lib/kubelet/p/a"},
			after:  []string{"r/etc/kubernetes/a", "r/var/lib/kubelet/p/a/x"},
		},
		"a mount point is not crossed": {
			before: []string{"r/var/lib/kubelet/pods/volume/data", "r/var/lib/kubelet/z", "r/var/lib/etcd/member"},
			mounts: []string{"r/var/lib/kubelet/pods/volume"},
			after:  []string{"r/var/lib/kubelet/pods/volume/data"},
			fault:  "/var/lib/kubelet/pods/volume is a mount point",
		},
		"a kept mount point is no fault": {
			before: []string{"r/var/lib/kubelet/volume/data"}, after: []string{"r/var/lib/kubelet/volume/data"},
			mounts: []string{"r/var/lib/kubelet/volume"}, keep: []string{"/var/lib/kubelet/volume"},
		},
		"a path with its own disk is emptied": {
			before: []string{"r/var/lib/etcd/member/wal", "r/var/lib/etcd/lost+found/1"},
			mounts: []string{"r/var/lib/etcd"},
			after:  []string{"r/var/lib/etcd/lost+found/1"},
		},
		"links go and their targets stay": {
			before: []string{"out/data", "r/etc/kubernetes -> ../../out", "r/home/data", "r/var/lib/kubelet/l -> ../../../home"},
			after:  []string{"out/data", "r/home/data"},
		},
		"a tenant's link is followed to a node's data, and to nothing else": {
			before: []string{"r/data/member/wal", "r/data/other", "r/var/lib/etcd -> ../../data"},
			after:  []string{"r/data/other"},
		},
		"in doubt, a link is the operator's": {
			before:  []string{"r/data/pods/1/token", "r/data/other", "r/var/lib/kubelet -> ../../data"},
			after:   []string{"r/data/other", "r/var/lib/kubelet"},
			adopted: true,
		},
		"a link to a folder of the system is a fault": {
			before: []string{"r/etc/pki/kubelet-client.pem", "r/var/lib/kubelet -> ../../etc"},
			after:  []string{"r/etc/pki/kubelet-client.pem", "r/var/lib/kubelet"},
			fault:  "/var/lib/kubelet leads to /etc, a folder of the system",
		},
		"a link above may not leave the root": {
			before: []string{"out/etcd/member", "r/var/lib -> ../../out"},
			after:  []string{"out/etcd/member", "r/var/lib"},
			fault:  "leads out of root",
		},
		"a link above may stay inside it": {
			before: []string{"r/big/etcd/member", "r/big/kubelet/kept", "r/var/lib -> ../big"},
			keep:   []string{"/big/kubelet/kept"},
			after:  []string{"r/big/kubelet/kept", "r/var/lib"},
		},
	} {
		dir, mounted := tree(t, tc.before...), map[string]bool{}
		for _, m := range tc.mounts {
			mounted[filepath.Join(dir, m)] = true
		}
		h := testHost(filepath.Join(dir, "r"), tc.keep...)
		if !tc.adopted {
			h.before = Baseline{Known: true, Links: map[string]link{}}
		}
		h, _ = h.WithNodeInfo(NodeInfo{})
		err := h.removeData(t.Context(), mounted)
		if (err == nil) != (tc.fault == "") || err != nil && !strings.Contains(err.Error(), tc.fault) {
			t.Errorf("%s: got %v, want %q", name, err, tc.fault)
		}
		if got := files(t, dir); !slices.Equal(got, tc.after) {
			t.Errorf("%s: %v is left, want %v", name, got, tc.after)
		}
	}
}

func TestCheckStopped(t *testing.T) {
	for _, tc := range []struct{ name, state, cgroup, want string }{
		{"sshd", "S", "/system.slice/ssh.service", ""},
		{"kubelet", "Z", "/", ""},
		{"kubelet", "S", "/user.slice", "a kubelet still runs as process 42"},
		{"pause", "S", "/kubepods.slice/cri-containerd-1.scope", "container still runs (pause, process 42)"},
	} {
		folder := tree(t, "42/stat")
		stat := "42 (" + tc.name + ") " + tc.state + strings.Repeat(" 0", 49)
		if err := cmp.Or(os.WriteFile(folder+"/42/stat", []byte(stat), 0o600), os.WriteFile(folder+"/42/cgroup", []byte("0::"+tc.cgroup), 0o600)); err != nil {
			t.Fatal(err)
		}
		if err := checkStopped(proc.In(folder)); (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}

func TestOnlyTheHostsOwnPodsAreKilled(t *testing.T) {
	for cgroup, want := range map[string]bool{
		"/kubepods/besteffort/pod1/2":                                            true,
		"/kubepods.slice/kubepods-pod1.slice/crio-2.scope":                       true,
		"/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:2":  true,
		"/system.slice/docker-1.scope/kubelet.slice/kubelet-kubepods.slice/pod1": false,
		"/../kubepods/pod1":  false,
		"/kubepods-exporter": false,
	} {
		if got := podCgroup.MatchString(cgroup); got != want {
			t.Errorf("%s: got %t, want %t", cgroup, got, want)
		}
	}
}

func testHost(root string, keep ...string) Host {
	return Host{sys: system.At(root), root: root, keep: keep}
}
