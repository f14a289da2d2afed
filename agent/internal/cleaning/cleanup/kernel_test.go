package cleanup

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestNetworkDisksAreToldFromLocalOnes(t *testing.T) {
	const lun, partition = "devices/host3/session1/target3:0:0/3:0:0:1/block/sdb", "devices/host4/session2/target4:0:0/4:0:0:1/block/sdc/sdc1"
	root := tree(t, "dev/sdc1", "dev/disk/by-path/kept -> ../../sdc1",
		"sys/"+lun+"/size", "sys/block/sdb -> ../"+lun, "sys/"+partition+"/partition", "sys/block/sdc -> ../"+filepath.Dir(partition),
		"sys/block/sda/size", "sys/block/rbd0/size", "sys/block/nbd1/size")
	for name, text := range map[string]string{
		"class/iscsi_session/session1/targetname": "iqn.tenant", "class/iscsi_session/session2/targetname": "iqn.operator",
		"bus/rbd/devices/0/pool": "pool", "bus/rbd/devices/0/name": "image", "block/nbd0/pid": "7",
		"block/nvme0n1/device/transport": "pcie",
		"block/nvme1n1/device/transport": "tcp", "block/nvme1n1/device/subsysnqn": "nqn.one",
		"block/nvme2n1/device/nvme2/transport": "rdma", "block/nvme2n1/device/nvme2/subsysnqn": "nqn.two",
	} {
		path := filepath.Join(root, "sys", name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text+"\n"), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	got := testHost(root, "/dev/disk/by-path/kept").networkDisks(root+"/sys", false)
	if want := under(networkDisk, "NBD nbd0", "NVMe-oF nqn.one", "NVMe-oF nqn.two", "RBD pool/image", "iSCSI iqn.tenant"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestIPVSServicesAreNamed(t *testing.T) {
	const head = "IP Virtual Server version 1.2.1 (size=4096)\nProt LocalAddress:Port Scheduler Flags\n  -> RemoteAddress:Port Forward Weight ActiveConn InActConn\n"
	if got := ipvsServices(head); got != nil {
		t.Errorf("an empty table has %q", got)
	}
	got := ipvsServices(head + "TCP  0A600001:01BB rr\n  -> C0000201:192B Masq 1 0 0\nFWM  00000001 rr\n")
	if want := []string{"IPVS service TCP 10.96.0.1:443", "IPVS service FWM 00000001"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
