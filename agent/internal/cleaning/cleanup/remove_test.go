package cleanup

import (
	"slices"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/rootfs/mounttest"
)

func TestAMountThatIsNotInTheTableIsNotCrossed(t *testing.T) {
	bind := mounttest.Isolate(t)
	dir := tree(t, "volume/data", "var/lib/kubelet/pods/late/covered", "var/lib/kubelet/z")
	bind(dir+"/volume", dir+"/var/lib/kubelet/pods/late")
	err := testHost(dir).removeData(t.Context(), nil)
	if err == nil || !strings.Contains(err.Error(), "/var/lib/kubelet/pods/late is a mount point") {
		t.Errorf("got %v, want the mount point named", err)
	}
	if got, want := files(t, dir), []string{"var/lib/kubelet/pods/late/data", "volume/data"}; !slices.Equal(got, want) {
		t.Errorf("%v is left, want %v", got, want)
	}
}

func TestAPathWithItsOwnMountIsEmptied(t *testing.T) {
	bind := mounttest.Isolate(t)
	dir := tree(t, "disk/member/wal", "var/lib/etcd/covered")
	bind(dir+"/disk", dir+"/var/lib/etcd")
	if err, left := testHost(dir).RemoveData(t.Context()), files(t, dir); err != nil || left != nil {
		t.Errorf("got %v, and %v is left", err, left)
	}
}

func TestTheMountsOfADistributionAreFound(t *testing.T) {
	root := tree(t, "var/lib/k0s/kubelet.conf", "big/pods/1", "var/lib/kubelet -> ../../big")
	h, _ := testHost(root, "/var/lib/kubelet/pods/kept").WithNodeInfo(NodeInfo{})
	points := []string{
		"/", "/big", "/big/pods/1/v", "/big/pods/kept", "/run/netns/cni-1", "/run/k0s/containerd/1/rootfs", "/run/k3s/1",
		"/var/lib/k0s", "/var/lib/k0s/kubelet/pods", "/var/lib/k0s/kubelet/pods/1/v",
	}
	if got, want := h.podMountsAmong(points), []string{"/var/lib/k0s/kubelet/pods/1/v", "/big/pods/1/v"}; !slices.Equal(got, want) {
		t.Errorf("the volumes are %v, want %v", got, want)
	}
	if got, want := h.runtimeMountsAmong(points), []string{"/run/netns/cni-1", "/run/k0s/containerd/1/rootfs"}; !slices.Equal(got, want) {
		t.Errorf("the sandboxes are %v, want %v", got, want)
	}
}

func TestALayoutThatCannotBeCleanedIsFound(t *testing.T) {
	bind := mounttest.Isolate(t)
	for name, tc := range map[string]struct {
		entries, keep []string
		mount, fault  string
		hooks         bool
	}{
		"a link to a data disk":       {entries: []string{"data/other/x", "var/lib/kubelet -> ../../data"}, mount: "data/other"},
		"a disk of its own":           {entries: []string{"var/lib/kubelet/x"}, mount: "var/lib/kubelet"},
		"a link to the system":        {entries: []string{"var/lib/kubelet -> .."}, fault: "a folder of the system", hooks: true},
		"a link out of the root":      {entries: []string{"var/lib/etcd -> ../../.."}, fault: "leads out of root", hooks: true},
		"a link to a file":            {entries: []string{"file", "etc/kubernetes -> ../file"}, fault: "not a folder"},
		"a disk that is not there":    {entries: []string{"var/lib/kubelet -> ../../data"}, fault: "leads nowhere"},
		"a disk that the hook mounts": {entries: []string{"var/lib/kubelet -> ../../data"}, hooks: true},
		"a mount inside":              {entries: []string{"var/lib/kubelet/pods/x"}, mount: "var/lib/kubelet/pods", fault: "/var/lib/kubelet/pods is a mount point"},
		"a mount that is kept":        {entries: []string{"var/lib/kubelet/pods/x"}, mount: "var/lib/kubelet/pods", keep: []string{"/var/lib/kubelet/pods"}},
		"a mount that the hook frees": {entries: []string{"var/lib/kubelet/pods/x"}, mount: "var/lib/kubelet/pods", hooks: true},
	} {
		h := testHost(tree(t, tc.entries...), tc.keep...)
		if tc.mount != "" {
			bind(h.root+"/"+tc.mount, h.root+"/"+tc.mount)
		}
		if err := h.CheckLayout(tc.hooks, tc.hooks); (err == nil) != (tc.fault == "") || err != nil && !strings.Contains(err.Error(), tc.fault) {
			t.Errorf("%s: got %v, want %q", name, err, tc.fault)
		}
	}
}
