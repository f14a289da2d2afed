package config

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// folderWith returns the path of agent.yaml in a new folder with the files.
func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, "agent.yaml")
}

func TestDropInsAreMergedInTheOrderOfTheirNames(t *testing.T) {
	file := folderWith(t, map[string]string{
		"agent.yaml":            labEtcd + "leaseTTL: 5s\nclean: {keepPaths: [/a], wipeDisks: [/d]}",
		"agent.d/10-site.yaml":  "\ufeffleaseTTL: 6s\r\nclean:\r\n  keepPaths: [/b]\r\nstateDir: state\r\n",
		"agent.d/20-rack.yml":   "leaseTTL: 7s\nclean:\n",
		"agent.d/30-empty.yaml": "# nothing yet\n",
		"agent.d/40.yaml.bak":   "[", "agent.d/.#10-site.yaml": "[", "agent.d/README": "[",
	})
	c, err := Load(file)
	if err != nil {
		t.Fatal(err)
	}
	if c.LeaseTTL != 7*time.Second || !slices.Equal(c.Clean.KeepPaths, []string{"/b"}) || !slices.Equal(c.Clean.WipeDisks, []string{"/d"}) ||
		c.StateDir != filepath.Join(filepath.Dir(file), "state") {
		t.Errorf("got %+v", c)
	}
}

func TestAFaultNamesTheDropInThatBroughtIt(t *testing.T) {
	for _, tc := range []struct{ main, first, second, file, want string }{
		{"", "nmae: a", "name: a", "1.yaml", `line 1: unknown key "nmae"`},
		{"", "leaseTTL: 5ms", "name: a", "1.yaml", "leaseTTL is 5ms"},
		{"", "leaseTTL: 5s", "leaseTTL: 5ms", "2.yaml", "leaseTTL is 5ms"},
		{"leaseTTL: 5ms", "name: a", "name: b", "agent.yaml", "leaseTTL is 5ms"},
		{"", "hooks: {provision: none}", "name: a", "1.yaml", "hooks.provision"},
		{"", "", "root:", "2.yaml", "root is empty"},
	} {
		c, err := Load(folderWith(t, map[string]string{"agent.yaml": labEtcd + tc.main, "agent.d/1.yaml": tc.first, "agent.d/2.yaml": tc.second}))
		if err == nil {
			err = c.CheckHooks()
		}
		if fault, ok := errors.AsType[*Error](err); !ok || filepath.Base(fault.File) != tc.file || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}

func TestACopyKeepsDropInsApartUnlessTheyWouldChangeTheirMeaning(t *testing.T) {
	for dropIn, files := range map[string]int{"clean: {wipeDisks: [/d]}": 2, "clean: {wipeDisks: [/d]}\nstateDir: relative": 1} {
		c, err := Load(folderWith(t, map[string]string{"agent.yaml": labEtcd, "agent.d/site.yaml": dropIn}))
		if err != nil {
			t.Fatal(err)
		}
		copies, err := c.CopyTo(DefaultFile)
		want, _ := c.Encode()
		if err != nil || len(copies) != files || !encodesAs(copies, want) {
			t.Fatalf("%q: got %s, %v", dropIn, copies, err)
		}
		// Or to remove the drop-in would no longer spare the disk.
		if files == 2 && (strings.Contains(string(copies[0].Data), "/d\n") || copies[1].Path != "/etc/hostlease/agent.d/site.yaml") {
			t.Errorf("%q: got %s", dropIn, copies)
		}
	}
}

func TestAnEnrolmentKeepsTheOtherKeys(t *testing.T) {
	for old, want := range map[string]time.Duration{
		"": 15 * time.Second, "# only comments\n": 15 * time.Second, "---\n": 15 * time.Second,
		"{name: old, leaseTTL: 9s}": 9 * time.Second, "\ufeffetcd:\r\nleaseTTL: 9s # ours\r\n": 9 * time.Second,
	} {
		draft, err := LoadDraft(folderWith(t, map[string]string{"agent.yaml": old}))
		if err != nil || draft.Enrolled {
			t.Fatalf("%q: got %+v, %v", old, draft, err)
		}
		text, err := draft.WithEnrolment("1e3", Etcd{Endpoints: []string{"https://[::1]:1"}, CertFile: "c", KeyFile: "k"})
		if err != nil {
			t.Fatal(err)
		}
		if c, err := draft.Check(text); err != nil || c.Name != "1e3" || c.LeaseTTL != want {
			t.Errorf("%q became %q: %v", old, text, err)
		}
	}
}
