package install

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"debug/pe"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"mime/multipart"
	"net/mail"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/imaging/bootdisk"
	"github.com/hostlease/hostlease/agent/internal/imaging/efi"
	"github.com/hostlease/hostlease/agent/internal/imaging/firstboot"
	"github.com/hostlease/hostlease/agent/internal/journal"
	"github.com/hostlease/hostlease/agent/internal/testneed"
	"github.com/hostlease/hostlease/lease"
)

const oldData = "the last tenant"

var quiet = slog.New(slog.DiscardHandler)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// server is a test root with the used disks vda and vdb, and its gate.
type server struct {
	t       *testing.T
	root    string
	job     lease.InstallJob
	calls   []lease.InstallRequest
	refuses lease.InstallStep
	// atLeave is the state when leave to write was asked for.
	atLeave string
}

func newServer(t *testing.T) *server {
	t.Parallel()
	for _, program := range []string{"sfdisk", "mtype"} {
		_, err := exec.LookPath(program)
		testneed.Met(t, "fdisk and mtools", err)
	}
	s := &server{t: t, root: t.TempDir()}
	write(t, s.root, map[string]string{"sys/class/dmi/id/product_serial": "SN-4711\n", "dev/vda": ""})
	for name, serial := range map[string]string{"vda": "data", "vdb": "system"} {
		write(t, filepath.Join(s.root, "sys/block", name), map[string]string{"device/vendor": "", "serial": serial, "size": "327680", "queue/logical_block_size": "512"})
	}
	s.shell(`truncate -s 160M dev/vda; truncate -s 8M image
		for at in 0 3 9 20 100 159; do printf '` + oldData + `' | dd of=dev/vda bs=1M seek=$at conv=notrunc status=none; done; cp dev/vda dev/vdb
		printf 'label: gpt\nstart=1MiB, size=6MiB\n' | sfdisk -q image; yes | head -c 440 | dd of=image conv=notrunc status=none`)
	s.job = lease.InstallJob{
		Now: time.Now(), Format: lease.CloudConfig, URLs: []string{"https://192.0.2.1:2379"}, SystemDisk: lease.DiskHint{SerialNumber: "system"},
		Image:     lease.Image{URL: filepath.Join(s.root, "image"), Checksum: fmt.Sprintf("sha256:%x", sha256.Sum256(s.read("image")))},
		WipeDisks: []string{"/dev/disk/by-id/virtio-data"}, SecureErase: true, KeptFor: "ceph", LastTenant: &lease.Tenant{Namespace: "team-a"},
	}
	return s
}

func (s *server) shell(script string) []byte {
	s.t.Helper()
	cmd := exec.Command("sh", "-euc", script)
	cmd.Dir, cmd.Env = s.root, append(os.Environ(), "MTOOLS_SKIP_CHECK=1")
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

func (s *server) read(name string) []byte { return must(os.ReadFile(filepath.Join(s.root, name))) }

// state changes with any write to the disks.
func (s *server) state(disks ...string) string {
	return string(s.shell("cd dev; cksum " + strings.Join(disks, " ")))
}

func (s *server) Call(_ context.Context, r lease.InstallRequest) (lease.InstallJob, error) {
	if s.calls = append(s.calls, r); r.Step == lease.InstallWriting {
		s.atLeave = s.state("vda", "vdb")
	}
	if r.Step == s.refuses {
		return lease.InstallJob{}, lease.Refusal("the installation has ended")
	}
	template, ca := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	der := must(x509.CreateCertificate(rand.Reader, template, template, must(x509.ParseCertificateRequest(r.CSR)).PublicKey, ca))
	job := s.job
	job.Certificate = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	job.CA = job.Certificate
	return job, nil
}

func (s *server) run() error {
	return run(s.t.Context(), s.root, lease.Ticket{Host: "new.example", Installation: "first", Serial: "SN-4711", URLs: []string{"https://192.0.2.2:2379"}}, s, quiet)
}

func (s *server) steps() (steps []lease.InstallStep) {
	for _, call := range s.calls {
		steps = append(steps, call.Step)
	}
	return steps
}

func (s *server) onDrive(path string) []byte {
	disk := must(os.Open(filepath.Join(s.root, "dev/vdb")))
	defer disk.Close()
	_, drive := bootdisk.FindDrive(disk, 512)
	return s.shell(fmt.Sprintf("mtype -i dev/vdb@@%d ::openstack%s", drive.Offset, path))
}

// firstBoot puts the drive's files where its boothook would, and returns the config that the agent finds.
func (s *server) firstBoot(dropIn string) *config.Config {
	parts := multipart.NewReader(must(mail.ReadMessage(bytes.NewReader(s.onDrive("/latest/user_data")))).Body, "hostlease-part")
	hook := must(io.ReadAll(base64.NewDecoder(base64.StdEncoding, must(parts.NextPart()))))
	for _, m := range regexp.MustCompile(`install -D -T -m \d+ (\d+) '(.*)'`).FindAllStringSubmatch(string(hook), -1) {
		write(s.t, s.root, map[string]string{m[2]: string(s.onDrive(fmt.Sprintf("/content/%04s", m[1])))})
	}
	write(s.t, s.root, map[string]string{"etc/hostlease/agent.d/site.yaml": fmt.Sprintf("root: %q\n", s.root) + dropIn, "var/lib/cloud/instance/obj.pkl": "the key"})
	s.shell("mkdir -p dev/disk/by-id; ln -s ../../vdb dev/disk/by-id/virtio-system")
	return must(config.Load(filepath.Join(s.root, config.DefaultFile)))
}

func TestAnInstallEndsAsAHostWithNoTenantOnIt(t *testing.T) {
	for _, stateDir := range []string{"var/lib/hostlease", "srv/state"} {
		t.Run(stateDir, func(t *testing.T) {
			s := newServer(t)
			before, data := s.state("vda", "vdb"), s.state("vda")
			if err := s.run(); err != nil {
				t.Fatal(err)
			}
			if want := []lease.InstallStep{lease.InstallDownloading, lease.InstallWriting, lease.InstallRebooting}; !slices.Equal(s.steps(), want) {
				t.Errorf("the gate heard %v", s.steps())
			}
			if first := s.calls[0]; len(first.Disks) != 2 || first.Server.Serial != "SN-4711" || s.calls[1].Disk != "vdb" {
				t.Errorf("the gate heard %+v", s.calls)
			}
			if s.atLeave != before {
				t.Error("a disk was written before the leave")
			}
			// This program is on the drive, and has the text too.
			if disk := s.read("dev/vdb"); bytes.Contains(disk[:30<<20], []byte(oldData)) || bytes.HasPrefix(disk[100<<20:], []byte(oldData)) || bytes.Contains(disk[158<<20:], []byte(oldData)) {
				t.Error("the system disk has old data")
			}

			c := s.firstBoot(fmt.Sprintf("stateDir: %q\nleaseTTL: 20s\n", filepath.Join(s.root, stateDir)))
			if _, err := c.TLS(); err != nil || c.Name != "new.example" || c.Image.Disk != "/dev/disk/by-id/virtio-system" ||
				!slices.Equal(c.Clean.WipeDisks, s.job.WipeDisks) || len(c.Etcd.Endpoints) != 2 || c.LeaseTTL != 20*time.Second {
				t.Errorf("the config is %+v, %v", c, err)
			}
			if c.Clean.Erase != config.SecureErase {
				t.Errorf("clean.erase has fallen back to %q", c.Clean.Erase)
			}
			s.shell("mkdir -p " + stateDir)
			stopped, stop := context.WithCancel(t.Context())
			stop()
			key := s.read("etc/hostlease/tls.key")
			if err := Finish(stopped, c, quiet); err != nil || !bytes.Contains(s.read("dev/vdb"), key) {
				t.Fatalf("the drive went while cloud-init ran: %v", err)
			}
			write(t, s.root, map[string]string{"run/cloud-init/result.json": "{}"})
			if err := Finish(t.Context(), c, quiet); err != nil || firstboot.InstallPending(c) {
				t.Fatalf("the first boot has not ended: %v", err)
			}
			s.shell("test ! -e var/lib/cloud; test -e etc/cloud/cloud-init.disabled")
			if bytes.Contains(s.read("dev/vdb"), key) {
				t.Error("the drive still has the key")
			}
			want := journal.State{ID: s.calls[0].Journal, KeptFor: "ceph", LastTenant: s.job.LastTenant}
			if got, err := journal.In(c.StateDir).Load(); err != nil || !got.Equal(want) {
				t.Errorf("the journal is %+v, %v", got, err)
			}
			if firstboot.Imaged(c) {
				t.Error("the host would take only Machines with an image")
			}
			if s.state("vda") != data {
				t.Error("the data disk has changed")
			}
		})
	}
}

func TestIgnitionGetsTheAgent(t *testing.T) {
	s := newServer(t)
	s.job.Format = lease.Ignition
	if err := s.run(); err != nil {
		t.Fatal(err)
	}
	text := s.onDrive("/latest/user_data")
	for _, want := range []string{`"merge"`, config.DefaultFile, "/etc/hostlease/tls.key", "journal.json", "install.json", "hostlease-agent.service"} {
		if !json.Valid(text) || !bytes.Contains(text, []byte(want)) {
			t.Errorf("the config lacks %s", want)
		}
	}
}

func TestAFailureIsToldAndChangesNoDisk(t *testing.T) {
	for want, spoil := range map[string]func(*server){
		`serial number is "SN-1"`: func(s *server) { write(s.t, s.root, map[string]string{"sys/class/dmi/id/product_serial": "SN-1"}) },
		"matches 2 disks":         func(s *server) { s.job.SystemDisk = lease.DiskHint{} },
		`serialNumber "system"`:   func(s *server) { s.job.SystemDisk.SerialNumber = "other" },
		"vda is the data disk":    func(s *server) { s.job.SystemDisk.SerialNumber = "data" },
		"wrong checksum":          func(s *server) { s.shell("echo >>image") },
		"refuse its config":       func(s *server) { s.job.WipeDisks = []string{"/dev/sdb"} },
		"no EFI system partition": func(s *server) { s.shell("mkdir -p sys/firmware/efi") },
		"an earlier system's first-boot data": func(s *server) {
			if err := s.run(); err != nil {
				s.t.Fatal(err)
			}
			s.shell("cp dev/vdb dev/vda")
		},
	} {
		t.Run(want, func(t *testing.T) {
			s := newServer(t)
			spoil(s)
			before := s.state("vda", "vdb")
			err := s.run()
			if last := s.calls[len(s.calls)-1]; err == nil || !strings.Contains(last.Problem, want) || last.Step != lease.InstallDownloading || len(last.Disks) != 2 {
				t.Errorf("got %v, and the gate heard %q at %s", err, last.Problem, last.Step)
			}
			if s.state("vda", "vdb") != before {
				t.Error("a disk has changed")
			}
		})
	}
}

func TestNothingIsWrittenWithoutLeave(t *testing.T) {
	s := newServer(t)
	s.refuses = lease.InstallWriting
	before := s.state("vda", "vdb")
	if err := s.run(); err == nil || s.state("vda", "vdb") != before {
		t.Errorf("got %v, or a disk has changed", err)
	}
}

// The test's gate takes a ticket any number of times, as one does whose cluster was restored.
func TestAServerUsesATicketOnce(t *testing.T) {
	s := newServer(t)
	write(t, s.root, map[string]string{efi.Folder + "/BootOrder-8be4df61-93ca-11d2-aa0d-00e098032b8c": "\x07\x00\x00\x00"})
	for name, machine := range map[string]uint16{"BOOTX64.EFI": pe.IMAGE_FILE_MACHINE_AMD64, "BOOTAA64.EFI": pe.IMAGE_FILE_MACHINE_ARM64} {
		header := pe.OptionalHeader64{Magic: 0x20b, NumberOfRvaAndSizes: 16}
		loader := []byte("MZ" + strings.Repeat("\x00", 58) + "\x40\x00\x00\x00PE\x00\x00")
		loader = must(binary.Append(loader, binary.LittleEndian, pe.FileHeader{Machine: machine, SizeOfOptionalHeader: uint16(binary.Size(header))}))
		write(t, s.root, map[string]string{name: string(must(binary.Append(loader, binary.LittleEndian, header)))})
	}
	s.shell(`truncate -s 0 image; truncate -s 8M image; printf 'label: gpt\nstart=1MiB, size=6MiB, type=U\n' | sfdisk -q image
		mformat -i image@@1M -T 12288 ::; mmd -i image@@1M ::EFI ::EFI/BOOT; mcopy -i image@@1M BOOT*.EFI ::EFI/BOOT`)
	s.job.Image.Checksum = fmt.Sprintf("sha256:%x", sha256.Sum256(s.read("image")))
	if err := s.run(); err != nil {
		t.Fatal(err)
	}
	if err := efi.Variables(filepath.Join(s.root, efi.Folder)).NoteInstall("later"); err != nil {
		t.Fatal(err)
	}
	before := s.state("vda", "vdb")
	err := s.run()
	if told := s.calls[len(s.calls)-1].Problem; err == nil || !strings.Contains(told, "used this ticket before") || s.state("vda", "vdb") != before {
		t.Errorf("got %v, and the gate heard %q; or a disk has changed", err, told)
	}
}

func TestAWrittenDiskBootsWhateverTheGateSays(t *testing.T) {
	s := newServer(t)
	s.refuses = lease.InstallRebooting
	if err := s.run(); err != nil {
		t.Error(err)
	}
}
