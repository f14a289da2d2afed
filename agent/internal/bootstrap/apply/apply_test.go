package apply

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
	"github.com/hostlease/hostlease/agent/internal/cleaning/undo"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

// testHost is a test root in a folder of its own, so that an escape shows.
type testHost struct {
	*testing.T
	Task
}

func newHost(t *testing.T, setUp string) testHost {
	t.Helper()
	h := testHost{t, Task{Root: filepath.Join(t.TempDir(), "root"), StateDir: t.TempDir(), Disks: []string{"/dev/disk/by-id/data"}}}
	cmd := exec.Command("sh", "-ec", `umask 022; mkdir "$0"; cd "$0"; `+setUp, h.Root)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return h
}

func (h testHost) try(body string) error { return h.apply(h.Context(), []byte("#cloud-config\n"+body)) }

func (h testHost) read(body string) userdata.Document {
	d, err := userdata.Read(h.Context(), []byte("#cloud-config\n"+body), h.Variables)
	if err != nil {
		h.Fatal(err)
	}
	return d
}

// files gives the mode and content of all that is in and beside the root.
func (h testHost) files() map[string]string {
	files := map[string]string{}
	err := filepath.Walk(filepath.Dir(h.Root), func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		target, _ := os.Readlink(path)
		files[strings.TrimPrefix(path, h.Root)] = fmt.Sprintf("%v %s%s", info.Mode(), content, target)
		return err
	})
	if err != nil {
		h.Fatal(err)
	}
	return files
}

func (h testHost) wantUndone(before map[string]string) {
	h.Helper()
	err := undo.For(&config.Config{Root: h.Root, StateDir: h.StateDir}).Revert(h.Context())
	left, _ := os.ReadDir(h.StateDir)
	if diff := cmp.Diff(before, h.files()); err != nil || diff != "" || len(left) > 0 {
		h.Errorf("after the undo: %v, %v in stateDir, (-before +after)\n%s", err, left, diff)
	}
}

func TestWhatIsWrittenAndUndone(t *testing.T) {
	const certificate = "-----BEGIN CERTIFICATE-----\nMAA=\n-----END CERTIFICATE-----\n"
	for name, tc := range map[string]struct {
		setUp, body string
		want        map[string]string
	}{
		"a new file and its folders": {
			"", "write_files: [{path: /a/b c/$d, content: x}]",
			map[string]string{"/a": "drwxr-xr-x ", "/a/b c/$d": "-rw-r--r-- x"},
		},
		"a replacement takes the default mode": {
			"echo old >f; chmod 600 f", "write_files: [{path: /f, content: x}]", map[string]string{"/f": "-rw-r--r-- x"},
		},
		"an append keeps the mode": {
			"echo old >f; chmod 600 f", "write_files: [{path: /f, content: x, append: true}]", map[string]string{"/f": "-rw------- old\nx"},
		},
		"deferred files come last": {
			"", "write_files: [{path: /f, content: b, append: true, defer: true}, {path: /f, content: a, permissions: '0700'}]",
			map[string]string{"/f": "-rwx------ ab"},
		},
		"an absolute link starts at the root": {
			"mkdir run var; ln -s /run var/run", "write_files: [{path: /var/run/f, content: x}]", map[string]string{"/run/f": "-rw-r--r-- x"},
		},
		"a link cannot climb out": {
			"echo theirs >../f; ln -s ../f link", "write_files: [{path: /link, content: x}]", map[string]string{"/f": "-rw-r--r-- x"},
		},
		"a hard link is kept": {
			"echo old >f; ln f g", "write_files: [{path: /f, content: x}, {path: /g, content: y}]", map[string]string{"/f": "-rw-r--r-- y"},
		},
		"owners from users and from the tree": {
			"mkdir etc; echo app:x:7:7::/: >etc/passwd",
			"users: [{name: ops, groups: crew, sudo: ALL}]\nwrite_files: [{path: /f, owner: 'ops:crew'}, {path: /g, owner: 'app:12'}]",
			map[string]string{"/f": "-rw-r--r-- ", "/home": "", "/etc/sudoers.d": ""},
		},
		"timesyncd": {
			"", "ntp: {servers: [a, b]}", map[string]string{timesyncd.file: "-rw-r--r-- [Time]\nNTP=\nNTP=a b\n"},
		},
		"chrony": {
			`mkdir etc; printf 'pool old\nrtcsync' >etc/chrony.conf`, "ntp: {servers: [a], pools: [b]}",
			map[string]string{"/etc/chrony.conf": "-rw-r--r-- # pool old\nrtcsync\nserver a iburst\npool b iburst\n"},
		},
		"chrony's other sources": {
			`mkdir -p etc/chrony/d; printf 'sourcedir /run/dhcp\nconfdir /etc/chrony/d' >etc/chrony/chrony.conf; echo pool old >etc/chrony/d/a.conf`,
			"ntp: {ntp_client: chrony, servers: [a]}",
			map[string]string{
				"/etc/chrony/chrony.conf": "-rw-r--r-- # sourcedir /run/dhcp\nconfdir /etc/chrony/d\nserver a iburst\n", "/etc/chrony/d/a.conf": "-rw-r--r-- # pool old\n",
			},
		},
		"the host's own client stands in for one that it lacks": {
			"mkdir etc; echo pool old >etc/chrony.conf", "ntp: {ntp_client: ntp, servers: [a]}",
			map[string]string{"/etc/chrony.conf": "-rw-r--r-- # pool old\nserver a iburst\n"},
		},
		"root's keys": {
			"mkdir -p root/.ssh; printf mine >root/.ssh/authorized_keys", "ssh_authorized_keys: [a, b]",
			map[string]string{"/root/.ssh/authorized_keys": "-rw------- mine\na\nb\n"},
		},
		"CAs": {
			`mkdir etc; printf '# all\nmozilla/a.crt\n' >etc/ca-certificates.conf`, "ca-certs: {remove-defaults: true, trusted: [" + strconv.Quote(certificate) + "]}",
			map[string]string{
				"/etc/ca-certificates.conf":                        "-rw-r--r-- # all\n!mozilla/a.crt\n",
				"/usr/local/share/ca-certificates/hostlease-1.crt": "-rw-r--r-- " + certificate,
			},
		},
		"a mount, by the name that lasts": {
			"mkdir -p etc dev/disk/by-id; ln -s ../../sdb dev/disk/by-id/data; echo '/dev/a / ext4' >etc/fstab", "mounts: [[sdb2, /srv/data]]",
			map[string]string{
				"/srv/data":  "drwxr-xr-x ",
				"/etc/fstab": "-rw-r--r-- /dev/a / ext4\n/dev/disk/by-id/data-part2\t/srv/data\tauto\tdefaults,nofail,comment=hostlease\t0\t2\n",
			},
		},
		"commands share a shell, and run around the files": {
			"echo old >f",
			"runcmd: ['false', a=run, 'echo $a >>f', [sh, -c, 'echo \"$0\" >>f', '$a; b']]\n" +
				"bootcmd: ['test $(cat f) = old']\nwrite_files: [{path: /f, content: x}]",
			map[string]string{"/f": "-rw-r--r-- xrun\n$a; b\n"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, tc.setUp)
			before := h.files()
			if err := h.try(tc.body); err != nil {
				t.Fatal(err)
			}
			got := h.files()
			for path, want := range tc.want {
				if got[path] != want {
					t.Errorf("%s is %q, want %q", path, got[path], want)
				}
			}
			h.wantUndone(before)
		})
	}
}

func TestARefusalChangesNothing(t *testing.T) {
	for entry, want := range map[string]string{
		"{path: /a, owner: no-such-user}":         `write_files[1].owner: the host has no user "no-such-user"`,
		"{path: /a, owner: 'root:no-such-group'}": `write_files[1].owner: the host has no group "no-such-group"`,
		"{path: /folder}":                         "write_files[1].path",
		"{path: /}":                               "write_files[1].path",
		"{path: /pipe}":                           "write_files[1].path",
		"{path: /file/a}":                         "write_files[1].path",
		"{path: /loop}":                           "write_files[1].path",
		"{path: /first}":                          "write_files[1].path",
		"{path: /first/a/b}":                      "write_files[1].path",
	} {
		h := newHost(t, "mkdir folder; touch file; mkfifo pipe; ln -s loop loop")
		before, body := h.files(), "bootcmd: [touch ran]\nwrite_files: [{path: /first/a}, "+entry+"]"
		if err := h.try(body); err == nil || !strings.Contains(err.Error(), want) || !cmp.Equal(before, h.files()) {
			t.Errorf("%s: got %v, want %q and no change\n%s", entry, err, want, cmp.Diff(before, h.files()))
		}
		if err := h.Check(t.Context(), h.read(body), true); err != nil {
			t.Errorf("%s: refused though a hook could mend it: %v", entry, err)
		}
	}
}

func TestOnlyAUnitThatTheHostLacksIsNew(t *testing.T) {
	h := newHost(t, "mkdir -p lib/systemd/system; touch lib/systemd/system/containerd.service")
	w, err := h.open(h.read(""))
	if err != nil {
		t.Fatal(err)
	}
	defer w.tree.Close()
	for name, want := range map[rootfs.Name]bool{
		"etc/systemd/system/app.service": true, "etc/systemd/system/containerd.service": false,
		"etc/systemd/system/data.mount": false, "etc/systemd/system/app@.service": false, "srv/app.service": false,
	} {
		if _, got := w.newUnit(name); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestSuccess(t *testing.T) {
	const sentinel = "." + userdata.Sentinel // commands start in the root
	for body, want := range map[string]string{
		"runcmd: ['false', 'true']":                                                      "",
		"runcmd: ['true', 'exit 3']":                                                     "runcmd: exit status 3",
		"bootcmd: ['exit 4']\nruncmd: ['true']":                                          "bootcmd: exit status 4",
		"runcmd: ['touch " + sentinel + "', 'false']":                                    "",
		"runcmd: ['cd run/cluster-api; false && touch bootstrap-success.complete', ':']": "without writing",
		"runcmd: ['false && touch " + sentinel + "', ':']":                               "without writing",
	} {
		h := newHost(t, "mkdir -p run/cluster-api")
		before := h.files()
		if err := os.WriteFile(filepath.Join(h.Root, sentinel), []byte("the last tenant's"), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := h.try(body); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
		h.wantUndone(before)
	}
}

func TestUndoRestoresAnyTree(t *testing.T) {
	const seeds = 60
	applied := 0
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		path := func() string { return pick("", "a/", "b/", "a/b/", "link/", "link/c/") + pick("f", "g", "h") }
		setUp := "mkdir -p " + pick("a", "b", "a/b") + "; ln -s " + pick("a", "/b", "../../a/b", "/new") + " link; set +e; "
		for range 4 {
			p := strings.TrimPrefix(path(), "link/") // the shell would follow it out of the root
			setUp += pick(fmt.Sprintf("echo %d >%s; chmod %s %[2]s", random.Int(), p, pick("600", "4755", "664")), "ln f "+p) + "; "
		}
		setUp += "ln -s " + pick("f", "/a/g", "nowhere") + " h; true"
		var entries []string
		for range 1 + random.IntN(8) {
			entries = append(entries, fmt.Sprintf("{path: /%s, content: '%d', append: %s, defer: %s, permissions: %s}",
				path(), random.Int(), pick("yes", "no"), pick("yes", "no"), pick("null", "'0600'", "'2750'")))
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := newHost(t, setUp)
			before := h.files()
			if h.try("write_files: ["+strings.Join(entries, ",")+"]") == nil && !cmp.Equal(before, h.files()) {
				applied++
			}
			h.wantUndone(before)
		})
	}
	if applied < seeds/2 {
		t.Errorf("only %d of %d seeds changed their tree", applied, seeds)
	}
}
