package drivers

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/rootfs"
	"github.com/hostlease/hostlease/agent/internal/system"
	"github.com/hostlease/hostlease/agent/mediumtest"
)

const (
	dep = `kernel/drivers/scsi/big-hba.ko.xz: kernel/lib/transport.ko.xz kernel/lib/scsi_mod.ko.xz
kernel/lib/transport.ko.xz: kernel/lib/scsi_mod.ko.xz
kernel/lib/scsi_mod.ko.xz:
kernel/crypto/crc-fast.ko.xz:
kernel/crypto/crc-slow.ko.xz:
updates/dkms/ice.ko:
updates/dkms/nvidia.ko:
kernel/drivers/net/ethernet/mellanox/mlxsw/spectrum.ko:
kernel/drivers/net/wireless/wifi.ko:
`
	alias = `# Aliases extracted from modules themselves.
alias pci:v00001000d*sv*bc0[1-2]* big_hba
alias crypto-crc crc_fast
alias crypto-crc crc_slow
alias dmi*:svnA/S*: ice
`
	softdep = "softdep transport pre: crypto-crc absent post: big_hba\n"
)

func TestPick(t *testing.T) {
	root := t.TempDir()
	files := mediumtest.Files{"modules.dep": dep, "modules.alias": alias, "modules.softdep": softdep, "modules.order": "kernel/drivers/net/ethernet/intel/ice/ice.ko\n"}
	tree, err := rootfs.Open(system.At(root))
	if err := errors.Join(err, files.Write(root)); err != nil {
		t.Fatal(err)
	}
	defer tree.Close()
	kernel, err := Read(tree, "/")
	want := []string{"big_hba", "crc_fast", "crc_slow", "ice", "scsi_mod", "transport"}
	if got := slices.Sorted(maps.Keys(kernel.Pick())); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestFind(t *testing.T) {
	index := parse(dep, alias, softdep)
	for request, want := range map[string]string{
		"big-hba":                    "big_hba",
		"pci:v00001000d0097sv1bc01i": "big_hba",
		"pci:v00001000d0097sv1bc03i": "",
		"crypto-crc":                 "crc_fast crc_slow",
		"crypto-crc32":               "",
		"dmi:bd01/02/2020:svnA/S1:":  "ice",
		"":                           "",
	} {
		if got := strings.Join(index.Find(request), " "); got != want {
			t.Errorf("Find(%q) = %q, want %q", request, got, want)
		}
	}
}

func TestLoadOrder(t *testing.T) {
	for broken, want := range map[string]string{
		"":         "scsi_mod(scan=sync) crc_fast() crc_slow() transport() big_hba()",
		"crc_fast": "scsi_mod(scan=sync) crc_slow() transport() big_hba()",
		"scsi_mod": "",
	} {
		// The circle of soft dependencies may be entered at either end.
		for _, first := range []string{"big_hba", "transport"} {
			var loaded []string
			l := Loader{index: parse(dep, alias, softdep), tried: map[string]error{}, insert: func(file, parameters string) error {
				if nameOf(file) == broken {
					return errors.New("no such device")
				}
				loaded = append(loaded, nameOf(file)+"("+parameters+")")
				return nil
			}}
			err := l.Load(first, "big_hba", "built-in")
			if got := strings.Join(loaded, " "); got != want || (err != nil) != (want == "") {
				t.Errorf("from %s with %q broken: got %q, %v; want %q", first, broken, got, err, want)
			}
		}
	}
}

func TestDamagedListsYieldAClosedSet(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	damage := func(text string) string {
		b := []byte(text)
		for range 8 {
			b[random.IntN(len(b))] = " \n:*[\\/x"[random.IntN(8)]
		}
		return string(b)
	}
	for range 500 {
		k := Kernel{all: parse(damage(dep), damage(alias), damage(softdep)), useful: []string{"big_hba", "ice"}}
		picked := k.Pick()
		for name, module := range picked {
			if slices.ContainsFunc(module.Needs, func(need string) bool { return k.all[need] != nil && picked[need] == nil }) {
				t.Fatalf("%s is picked without all of %v", name, module.Needs)
			}
		}
		l := Loader{index: picked, tried: map[string]error{}, insert: func(string, string) error { return nil }}
		if err := l.Load("big_hba", damage("pci:v00001000d0097sv1bc01i")); err != nil {
			t.Fatal(err)
		}
	}
}
