package firstboot

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"io"
	"math/rand/v2"
	mimeparts "mime/multipart"
	"net/mail"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/gates"
	"github.com/hostlease/hostlease/lease"
)

func onDrive(data Data, path string) []byte {
	for _, f := range data.Drive {
		if f.Path == path {
			return f.Data
		}
	}
	return nil
}

type part struct {
	contentType, name string
	data              []byte
}

func partsOf(message []byte) (parts []part) {
	reader := mimeparts.NewReader(must(mail.ReadMessage(bytes.NewReader(message))).Body, "hostlease-part")
	for p, err := reader.NextPart(); err == nil; p, err = reader.NextPart() {
		parts = append(parts, part{p.Header.Get("Content-Type"), p.FileName(), must(io.ReadAll(base64.NewDecoder(base64.StdEncoding, p)))})
	}
	return parts
}

func TestAnyBytesSurviveTheMultipart(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	for size := range 200 {
		data := make([]byte, size)
		must(random.Read(data))
		data = append(data, "\r\n--hostlease-part--\r\n"...)
		if got := partsOf(userdata.Multipart(userdata.Part{Kind: "a/b", Name: "c", Data: data})); len(got) != 1 || !bytes.Equal(got[0].data, data) {
			t.Fatalf("%q became %q", data, got)
		}
	}
}

func TestDriveForCloudInit(t *testing.T) {
	for contentType, r := range map[string]Request{
		"text/x-shellscript": request(t, lease.Script, "#!/bin/sh\necho {{ name }}"),
		"text/cloud-config":  request(t, lease.CloudConfig, "#cloud-config\n"),
		"text/x-include-url": request(t, lease.CloudInit, "#include\nhttp://192.0.2.1/more"),
	} {
		data := must(Build(r))
		parts := partsOf(onDrive(data, driveFolder+"user_data"))
		if len(parts) != 4 || parts[3].name < "runcmd" || parts[0].contentType != "text/cloud-boothook" ||
			parts[2].contentType != contentType || !bytes.Equal(parts[2].data, r.UserData) {
			t.Fatalf("%s: the parts are %q", contentType, parts)
		}
		var meta metaData
		text := onDrive(data, driveFolder+"meta_data.json")
		if err := json.Unmarshal(text, &meta); err != nil || meta.Hostname != "worker.example" || meta.ProviderID != r.ProviderID || meta.IPv4 != "192.0.2.7" {
			t.Errorf("the meta data is %s, %v", text, err)
		}
		if strings.Contains(string(text)+string(parts[0].data)+string(parts[1].data), secret) {
			t.Error("a secret is where cloud-init may log it")
		}
		staged := map[string]string{}
		for _, f := range meta.Files {
			staged[f.Path] = string(onDrive(data, "openstack"+f.Content))
		}
		if want := `Environment="HOSTLEASE_KUBERNETES_VERSION=v1\"%%i\n"`; !strings.Contains(staged[stagingFolder+"/0"], want) {
			t.Errorf("the drop-in lacks %s:\n%s", want, staged[stagingFolder+"/0"])
		}
		if want := `os.environ["HOSTLEASE_KUBERNETES_VERSION"] = "v1\"%i\n"`; !bytes.Contains(parts[1].data, []byte(want)) {
			t.Errorf("the handler lacks %s:\n%s", want, parts[1].data)
		}
	}
}

func TestBoothookInstallsOnce(t *testing.T) {
	r := request(t, lease.CloudConfig, read("../../bootstrap/cloudconfig/testdata/worker.yaml"))
	c, root, tools := r.Config, r.Config.Root, t.TempDir()
	user := must(readUsers(r))
	learnt := string(gates.Encode([]string{"https://moved.example:2379"}))
	write(t, gates.File(c), learnt)
	files := must(agentFiles(r, user))
	write(t, tools+"/sync", "#!/bin/sh\n")
	write(t, tools+"/systemctl", "#!/bin/sh\necho \"$@\" >>\"$0.log\"\n")
	write(t, root+"/proc/sys/kernel/hostname", "")
	write(t, root+runFolder+"/status.json", "")
	boot := func(staged bool) {
		t.Helper()
		for i := 0; staged && i < len(files); i++ {
			write(t, root+stagingPath(i), string(files[i].data))
		}
		hook := exec.CommandContext(t.Context(), "sh", "-c", string(boothook(r, user.success, files, root)))
		hook.Env = []string{"PATH=" + tools + ":" + os.Getenv("PATH")}
		if output, err := hook.CombinedOutput(); err != nil || len(output) > 0 || exists(root+stagingFolder) {
			t.Fatalf("%v, or the staged files stay: %s", err, output)
		}
	}
	write(t, root+markerPath(c), "of the host that the image was made on")
	write(t, root+stagingFolder+"/"+networkScript, "touch "+tools+"/network; exit 1")
	boot(true)
	if !exists(tools + "/network") {
		t.Error("the network's script did not run")
	}

	journal := root + c.StateDir + "/journal.json"
	for path, mode := range map[string]os.FileMode{
		root + c.StateDir: 0o700, journal: 0o600, root + c.Etcd.KeyFile: 0o600, root + c.Hooks.Deprovision: 0o700, root + programPath: 0o755, root + sentinelDue: 0,
	} {
		if info, err := os.Stat(path); err != nil || mode != 0 && info.Mode().Perm() != mode {
			t.Errorf("%s: %v, %v; want mode %o", path, info, err, mode)
		}
	}
	if got := must(config.Load(root + config.DefaultFile)); got.Name != c.Name || read(root+got.Etcd.KeyFile) != read(c.Etcd.KeyFile) {
		t.Errorf("the config is %+v", got)
	}
	if read(journal) != "journal" || read(root+programPath) != read("/proc/self/exe") || read(root+"/proc/sys/kernel/hostname") != "worker.example\n" {
		t.Error("the journal, the program or the hostname is not the host's")
	}
	if got := read(root + gates.File(c)); got != learnt {
		t.Errorf("the new system knows of the gate's addresses %q", got)
	}
	if unit := read(root + unitPath); !strings.Contains(unit, "ExecStart="+programPath+" run") {
		t.Errorf("the unit is %s", unit)
	}
	if calls := read(filepath.Join(tools, "systemctl.log")); !strings.HasPrefix(calls, "enable "+unitName) || !strings.Contains(calls, "\nstart ") {
		t.Errorf("systemctl got %s", calls)
	}

	write(t, root+runFolder+"/result.json", "{}")
	write(t, root+userdata.Sentinel, "")
	if err := Wait(t.Context(), c, r.Format); err == nil || !strings.Contains(err.Error(), "cuts them short") {
		t.Errorf("scripts that never ended gave %v", err)
	}
	if err := cmp.Or(exec.CommandContext(t.Context(), "sh", "-c", string(lastScript(root))).Run(), Wait(t.Context(), c, r.Format)); err != nil {
		t.Errorf("scripts that ended gave %v", err)
	}

	write(t, journal, "newer")
	for _, stagedAgain := range []bool{false, true} {
		if boot(stagedAgain); read(journal) != "newer" {
			t.Fatal("a later boot restored the old journal")
		}
	}
}
