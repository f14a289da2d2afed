package cleanup

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

func TestCNIFilesOfTheOperatorStay(t *testing.T) {
	dir := tree(t, "outside", "r/etc/cni/net.d/operator.conf", "r/var/lib/cni/networks/podman/last")
	h, config := testHost(filepath.Join(dir, "r")), filepath.Join(dir, "r/etc/cni/net.d/operator.conf")
	written := os.WriteFile(config, []byte("theirs"), 0o600)
	before, err := h.Survey(t.Context(), nil)
	err = cmp.Or(written, err, os.Rename(config, config+".bak"), os.Symlink("../../../../outside", config),
		os.WriteFile(filepath.Join(h.root, "var/lib/cni/networks/tenant"), nil, 0o600))
	h = h.Since(before)
	if err := cmp.Or(err, h.removeData(t.Context(), nil), h.CNIConfig().Do(t.Context())); err != nil {
		t.Fatal(err)
	}
	if got, want := files(t, h.root), []string{"etc/cni/net.d/operator.conf", "var/lib/cni/networks/podman/last"}; !slices.Equal(got, want) {
		t.Errorf("%v is left, want %v", got, want)
	}
	if restored, outside := rootfs.ReadSmall(config), rootfs.ReadSmall(filepath.Join(dir, "outside")); string(restored) != "theirs" || len(outside) > 0 {
		t.Errorf("the config holds %q, and the file outside the root %q", restored, outside)
	}
}

func TestCNIConfigStaysWithoutABaseline(t *testing.T) {
	h := testHost(tree(t, "etc/cni/net.d/unknown.conf", "var/lib/cni/results/pod"))
	if err := h.removeData(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	if got := files(t, h.root); !slices.Equal(got, []string{"etc/cni/net.d/unknown.conf"}) {
		t.Errorf("%v is left", got)
	}
}
