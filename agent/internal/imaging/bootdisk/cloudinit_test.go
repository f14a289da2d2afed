package bootdisk

import (
	"debug/pe"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/imaging/netconfig"
	"github.com/hostlease/hostlease/agent/internal/testneed"
	"github.com/hostlease/hostlease/lease"
)

func TestACloudInitThatWouldNotReadTheDrive(t *testing.T) {
	const taken = "<nil>"
	const helpers = `seed=../../var/lib/cloud/seed/nocloud wants=../systemd/system/cloud-init.target.wants
		units() { touch ../machine-id; install -D /dev/null ../../lib/systemd/system/cloud-final.service; }
		boot() { echo "$2" | install -D /dev/stdin "../../boot/$1"; }
	`
	for script, want := range map[string]string{
		`:`: taken,
		`echo 'datasource_list: [ NoCloud, ConfigDrive, None ]' >cloud.cfg.d/90_dpkg.cfg`:                                   taken,
		`echo 'datasource_list: [Ec2]' >cloud.cfg; echo 'datasource_list: [ConfigDrive]' >cloud.cfg.d/a.cfg`:                taken,
		`echo '# datasource_list: [Ec2]' >cloud.cfg; echo 'datasource_list: [Ec2]' >cloud.cfg.d/a.bak`:                      taken,
		`echo 'policy: search,found=all,notfound=disabled' >ds-identify.cfg; mkfifo cloud.cfg.d/a.cfg`:                      taken,
		`echo 'datasource_list: [ConfigDrive]' >cloud.cfg.d/90.cfg; printf 'datasource_list:\n- Ec2\n' >cloud.cfg.d/99.cfg`: "99.cfg allows only [Ec2]",
		`printf 'a: 1\na: 2\ndatasource_list: [OpenStack, None]\n' >cloud.cfg`:                                              "only [OpenStack, None]",
		`echo 'datasource: Azure' >ds-identify.cfg`:                                                                         "only [Azure]",
		`echo 'policy: disabled' >ds-identify.cfg`:                                                                          "disabled by /etc/cloud/ds-identify.cfg",
		`touch cloud-init.disabled`: "disabled by /etc/cloud/cloud-init.disabled",
		`mkdir -p ../systemd/system; ln -s /dev/null ../systemd/system/cloud-init.service`: "disabled by /etc/systemd/system/cloud-init.service",

		`mkdir -p $seed; touch $seed/meta-data`: "prefer its own data",
		`mkdir -p $seed; touch $seed/meta-data; echo 'datasource_list: [ConfigDrive, NoCloud]' >cloud.cfg`: taken,

		`units`: "cloud-final.service is not enabled",
		`units; echo uninitialized >../machine-id`:                                     taken,
		`units; mkdir -p $wants; ln -s /lib/systemd/system/cloud-final.service $wants`: taken,

		`boot grub/grub.cfg 'linux /vmlinuz ro cloud-init=disabled quiet'`:                                                                                   `boot/grub/grub.cfg gives the kernel "cloud-init=disabled"`,
		`boot grub/grub.cfg 'linux /vmlinuz "ds=nocloud;s=/seed/"'`:                                                                                          `"ds=nocloud"`,
		`boot grub2/grubenv 'kernelopts=ci.ds=Ec2 ro'`:                                                                                                       `"ci.ds=Ec2"`,
		`boot loader/entries/a.conf 'options systemd.mask=cloud-init.target'`:                                                                                `"systemd.mask=cloud-init.target"`,
		`boot extlinux/extlinux.conf 'append cc:{datasource_list: [MAAS]}end_cc'`:                                                                            "[MAAS",
		`boot grub/grub.cfg 'linux /vmlinuz ds=configdrive cloud-init=enabled rd.luks.uuids=a systemd.mask=a.service ci.di.policy=search,notfound=disabled'`: taken,
		`boot grub/grub.cfg ' # linux /vmlinuz cloud-init=disabled'`:                                                                                         taken,
	} {
		dir := t.TempDir()
		run(t, dir, "mkdir -p etc/cloud/cloud.cfg.d; cd etc/cloud; touch cloud.cfg; "+helpers+script)
		root, err := os.OpenRoot(dir)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(checkCloudInit(root.FS())); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
		root.Close()
	}
}

// Such an image has settings for the card on which it was built, and a host with DHCP has another.
func TestACloudInitThatWouldNotTakeTheHostsNetwork(t *testing.T) {
	const own, stock = "network: {version: 2, ethernets: {ens33: {dhcp4: true}}}", "system_info: {network: {renderers: [netplan]}}"
	for _, tc := range []struct{ file, text, want string }{
		{"etc/cloud/cloud.cfg.d/subiquity-disable-cloudinit-networking.cfg", "network: {config: disabled}", "/etc/cloud/cloud.cfg.d/subiquity-"},
		{"etc/cloud/cloud.cfg.d/90-installer-network.cfg", own, "/90-installer-network.cfg"},
		{"etc/cloud/cloud.cfg.d/99-installer.cfg", own, "/99-installer.cfg"},
		{"etc/cloud/cloud.cfg.d/zz.cfg", "network:", "/zz.cfg"},
		{"var/lib/cloud/data/upgraded-network", "", "/upgraded-network"},
		{"boot/grub/grub.cfg", "linux /vmlinuz network-config=disabled", `"network-config=disabled"`},
		{"boot/grub/grub.cfg", "linux /vmlinuz network-config=e30K", `"network-config=e30K"`},
		{"etc/cloud/cloud.cfg", stock, "<nil>"},
	} {
		dir := t.TempDir()
		run(t, dir, fmt.Sprintf("mkdir -p etc/cloud; echo '%s' | install -D /dev/stdin %s", tc.text, tc.file))
		if got := fmt.Sprint(checkCloudInit(os.DirFS(dir))); !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q, want %q", tc.file, got, tc.want)
		}
	}
}

func TestKernelArgumentsInTheESP(t *testing.T) {
	for name, tc := range map[string]struct {
		script string
		format lease.Format
		want   string
	}{
		"systemd-boot":     {"mkdir -p loader/entries; echo 'options ds=nocloud' >loader/entries/a.conf; mcopy -s -i disk@@1M loader ::", lease.Script, "ds=nocloud"},
		"GRUB":             {"echo 'linux /a cloud-init=disabled' >EFI/redhat/GRUB.CFG", lease.Script, "cloud-init=disabled"},
		"a unified kernel": {"mkdir EFI/Linux; cp unified EFI/Linux/a.efi", lease.CloudConfig, "ds=ec2"},
		"Ignition's data":  {"cp unified EFI/redhat/a.efi", lease.Ignition, "<nil>"},
	} {
		t.Run(name, func(t *testing.T) {
			raw, dir := build(t, "esp 16")
			if err := os.WriteFile(filepath.Join(dir, "unified"), unifiedKernel("ro ds=ec2"), 0o600); err != nil {
				t.Fatal(err)
			}
			run(t, dir, tc.script+"; loaders BOOT/BOOT$ARCH.EFI")
			if _, err := Prepare(t.Context(), raw, uefi, tc.format); !strings.Contains(fmt.Sprint(err), tc.want) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
		})
	}
}

func unifiedKernel(arguments string) []byte {
	const sectionCountAt = 0x86
	program := loader(processor.machine, "")
	program[sectionCountAt] = 1
	section := pe.SectionHeader32{Name: [8]byte([]byte(".cmdline")), SizeOfRawData: uint32(len(arguments))}
	section.PointerToRawData = uint32(len(program) + binary.Size(section))
	program, _ = binary.Append(program, binary.LittleEndian, section)
	return append(program, arguments...)
}

func TestWhichRendererAnImageHas(t *testing.T) {
	const helpers = `add() { for f; do install -D /dev/null $f; done; }; set_() { echo "$1" >etc/cloud/cloud.cfg.d/50.cfg; }
		manager="usr/bin/nmcli etc/systemd/system/multi-user.target.wants/NetworkManager.service" ifupdown="sbin/ifquery etc/network/interfaces"
		mkdir -p etc/cloud/cloud.cfg.d
	`
	for script, want := range map[string]netconfig.Renderer{
		`rm -r etc`:                      netconfig.UnknownRenderer,
		`add usr/bin/nmcli`:              netconfig.Networkd,
		`add usr/sbin/netplan $manager`:  netconfig.Netplan,
		`add usr/sbin/netplan $ifupdown`: netconfig.Ifupdown,
		`add usr/sbin/netplan $ifupdown; set_ 'system_info: {network: {renderers: [netplan, eni]}}'`: netconfig.Netplan,
		`add $manager; ln -s /dev/null etc/systemd/system/NetworkManager.service`:                    netconfig.Networkd,
		`add $manager`: netconfig.NetworkManager,
		`add etc/sysconfig/network-scripts/network-functions $manager`: netconfig.NetworkManager,
		`add etc/sysconfig/network/config`:                             netconfig.Ifcfg,
	} {
		dir := t.TempDir()
		run(t, dir, helpers+script)
		if got := rendererOf(os.DirFS(dir)); got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

func TestTheDrivesNetworkSuitsTheImage(t *testing.T) {
	testneed.Met(t, "root and loop devices", unix.Access("/dev/loop-control", unix.W_OK))
	data := firstboot.Data{Network: func(r netconfig.Renderer) ([]firstboot.File, error) {
		if r != netconfig.Netplan {
			return nil, fmt.Errorf("refused %s", r)
		}
		return []firstboot.File{{Path: "openstack/network", Data: []byte("taken")}}, nil
	}}
	for program, want := range map[string]string{"usr/sbin/netplan": "taken", "usr/bin/networkctl": "refused systemd-networkd"} {
		raw, dir := build(t, "esp 16; loaders BOOT/BOOT$ARCH.EFI; ext4 root etc/cloud/cloud.cfg "+program)
		layout, err := Prepare(t.Context(), raw, uefi, lease.Script)
		if err == nil {
			err = layout.Seed(t.Context(), raw, data)
		}
		got := fmt.Sprint(err)
		if err == nil {
			got = run(t, dir, fmt.Sprintf("mtype -i disk@@%d ::openstack/network", layout.Drive.Offset))
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", program, got, want)
		}
	}
}
