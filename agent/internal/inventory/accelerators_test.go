package inventory

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/lease"
)

func write(t *testing.T, root, path, text string) {
	t.Helper()
	path = filepath.Join(root, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
}

func plug(t *testing.T, root, address, class, id string) {
	t.Helper()
	vendor, device, _ := strings.Cut(id, ":")
	for name, value := range map[string]string{"class": class, "vendor": vendor, "device": device} {
		write(t, root, "sys/bus/pci/devices/"+address+"/"+name, "0x"+value)
	}
}

func TestOnlyCardsThatComputeAreAccelerators(t *testing.T) {
	root := t.TempDir()
	plug(t, root, "0000:00:02.0", "030000", "8086:4692") // Intel's integrated graphics
	plug(t, root, "0000:00:03.0", "030000", "1234:1111") // QEMU
	plug(t, root, "0000:03:00.0", "030000", "1a03:2000") // ASPEED
	plug(t, root, "0000:04:00.0", "030000", "102b:0536") // Matrox
	plug(t, root, "0000:05:00.0", "030000", "1002:164e") // AMD's integrated graphics,
	plug(t, root, "0000:05:00.2", "108000", "1022:1649") // beside its security processor
	plug(t, root, "0000:06:00.0", "068000", "10de:22a3") // NVSwitch
	plug(t, root, "0000:3b:00.0", "030200", "10de:2330")
	plug(t, root, "0000:3b:01.0", "030200", "10de:2330")
	write(t, root, "sys/bus/pci/devices/0000:3b:01.0/physfn", "")
	plug(t, root, "0000:5e:00.0", "120000", "10ee:5004")
	plug(t, root, "0000:5e:00.1", "120000", "10ee:5005")
	plug(t, root, "0000:af:00.0", "038000", "1002:740f")

	want := []lease.Accelerator{
		{Address: "0000:3b:00.0", ID: "10de:2330", Model: "10de:2330"},
		{Address: "0000:5e:00.0", ID: "10ee:5004", Model: "10ee:5004"},
		{Address: "0000:af:00.0", ID: "1002:740f", Model: "1002:740f"},
	}
	if got := Gather(root).Accelerators; !slices.Equal(got, want) {
		t.Errorf("without pci.ids: got %v, want %v", got, want)
	}
	write(t, root, "usr/share/misc/pci.ids", "1002  AMD\n\t2330  Another vendor's\n10de  NVIDIA\n# A remark\n\t2321  GH100\n\t\t2330 0001  A subsystem\n\t2330  GH100 [H100 SXM5 80GB]\n\t740f  Another vendor's")
	want[0].Model = "GH100 [H100 SXM5 80GB]"
	if got := Gather(root).Accelerators; !slices.Equal(got, want) {
		t.Errorf("with pci.ids: got %v, want %v", got, want)
	}
}

func TestAcceleratorsAreBounded(t *testing.T) {
	root := t.TempDir()
	for bus := range maxDevices + 1 {
		plug(t, root, fmt.Sprintf("0000:%02x:00.0", bus), "030200", "10de:2330")
	}
	if got := len(accelerators(root)); got != maxDevices {
		t.Errorf("got %d", got)
	}
}

func TestOnlyALinkThatIsUpHasASpeed(t *testing.T) {
	root := t.TempDir()
	write(t, root, "sys/class/net/eth0/speed", "25000")
	write(t, root, "sys/class/net/eth1/speed", "-1")
	if got, want := Gather(root).NICs, []lease.NIC{{Name: "eth0", SpeedMbps: 25000}, {Name: "eth1"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
