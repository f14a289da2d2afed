// Package layout holds the repository to its folders and their import rules.
package layout

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/hostlease/hostlease/lab/internal/tools"
)

const (
	root   = "../.."
	module = "github.com/hostlease/hostlease/"
)

// mayUse lists each top-level folder with the others that its code may import.
// None may use lab.
var mayUse = map[string][]string{
	"lease":       nil,
	"bmc":         nil,
	"systemd":     nil,
	"packaging":   nil,
	"docs":        nil,
	"agent":       {"lease", "bmc", "systemd"},
	"coordinator": {"lease"},
	"lab":         {"lease", "bmc", "systemd", "packaging", "agent", "coordinator"},
}

var (
	kubernetesClients = []string{"k8s.io/client-go", "sigs.k8s.io/controller-runtime"}
	bmcLibraries      = []string{"github.com/stmcginnis/gofish", "github.com/bmc-toolbox", "github.com/bougou/go-ipmi"}
	machineAPIs       = []string{"github.com/openshift/api", "sigs.k8s.io/cluster-api"}
)

// bans lists what the code under a folder may not link, even indirectly.
var bans = []struct {
	folder string
	banned []string
	why    string
}{
	{"agent", kubernetesClients, "a host never reads the Kubernetes API"},
	{"lease", kubernetesClients, "the agent links it"},
	{"bmc", kubernetesClients, "the agent links it"},
	{"systemd", kubernetesClients, "the agent links it"},
	{"bmc", []string{"go.etcd.io"}, "it knows nothing of leases"},
	{"lab/internal/redfish", bmcLibraries, "it would share the client's mistakes"},
	{"coordinator", bmcLibraries, "the coordinator has no way to a BMC"},
	{"coordinator/internal/reconcile", machineAPIs, "the loop and its deciders serve every Machine API"},
	{"coordinator/internal/reconcile", []string{"sigs.k8s.io/controller-runtime/pkg/client", "k8s.io/client-go/kubernetes"}, "all its I/O goes through interfaces that the simulation has too"},
	{"coordinator/internal/decide/power", deciders("lifecycle", "scheduling", "status"), "it sees only its own facts"},
	{"coordinator/internal/decide/scheduling", deciders("lifecycle", "status"), "it sees only its own facts"},
	{"coordinator/internal/cli", []string{module + "coordinator/internal/controller", module + "coordinator/internal/reconcile"}, "an operator's commands run no controller"},
}

func deciders(names ...string) (paths []string) {
	for _, name := range names {
		paths = append(paths, module+"coordinator/internal/decide/"+name)
	}
	return paths
}

func TestTopLevel(t *testing.T) {
	entries, err := os.ReadDir(root)
	if err != nil {
		t.Fatal(err)
	}
	buildOutput := []string{"bin", "dist"}
	for _, entry := range entries {
		name := entry.Name()
		_, known := mayUse[name]
		if entry.IsDir() && !known && name[0] != '.' && !slices.Contains(buildOutput, name) {
			t.Errorf("%s/ is not part of the layout; each top-level folder has one job", name)
		}
		if filepath.Ext(name) == ".go" {
			t.Errorf("%s belongs in one of the top-level folders", name)
		}
	}
}

func TestFoldersImportOnlyWhatTheyMayUse(t *testing.T) {
	for _, pkg := range load(t) {
		from := topFolder(pkg.PkgPath)
		for path := range pkg.Imports {
			if to := topFolder(path); strings.HasPrefix(path, module) && to != from && !slices.Contains(mayUse[from], to) {
				t.Errorf("%s imports %s, but %s may only use %v", pkg.PkgPath, path, from, mayUse[from])
			}
		}
	}
}

func TestOnlyPackageBMCUsesItsLibraries(t *testing.T) {
	for _, pkg := range load(t) {
		for path := range pkg.Imports {
			isLibrary := slices.ContainsFunc(bmcLibraries, func(library string) bool { return within(path, library) })
			if from := topFolder(pkg.PkgPath); isLibrary && from != "bmc" && from != "lab" {
				t.Errorf("%s imports %s, but only package bmc knows that library's traps", pkg.PkgPath, path)
			}
		}
	}
}

func TestBannedDependencies(t *testing.T) {
	all := load(t)
	for _, ban := range bans {
		under := slices.DeleteFunc(slices.Clone(all), func(pkg *packages.Package) bool { return !within(pkg.PkgPath, module+ban.folder) })
		banned := func(path string) bool {
			return slices.ContainsFunc(ban.banned, func(prefix string) bool { return within(path, prefix) })
		}
		packages.Visit(under, func(pkg *packages.Package) bool { return !banned(pkg.PkgPath) }, func(pkg *packages.Package) {
			for path := range pkg.Imports {
				if banned(path) && !banned(pkg.PkgPath) {
					t.Errorf("%s links %s through %s, but %s", ban.folder, path, pkg.PkgPath, ban.why)
				}
			}
		})
	}
}

// The simulation needs the internals of both programs, so they lend them under a
// build tag. Without it there must be nothing to import.
func TestOnlyTheSimulationSeesBothSides(t *testing.T) {
	lent := func(path string) bool {
		return strings.HasPrefix(path, module) && strings.HasSuffix(path, "/simulated")
	}
	for _, pkg := range loadWith(t, "") {
		if lent(pkg.PkgPath) {
			t.Errorf("%s is in a normal build; give each of its files the tag simulation", pkg.PkgPath)
		}
	}
	for _, pkg := range load(t) {
		for path := range pkg.Imports {
			if lent(path) && pkg.PkgPath != module+"lab/simulation" {
				t.Errorf("%s imports %s, which is for lab/simulation alone", pkg.PkgPath, path)
			}
		}
	}
}

// load returns the module's packages without their tests.
func load(t *testing.T) []*packages.Package { return loadWith(t, "simulation") }

func loadWith(t *testing.T, tag string) []*packages.Package {
	t.Helper()
	if err := tools.DependOnCheckout(); err != nil {
		t.Fatal(err)
	}
	loaded, err := packages.Load(&packages.Config{Dir: root, BuildFlags: []string{"-tags=" + tag}, Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps}, "./...")
	if err != nil {
		t.Fatal(err)
	}
	if packages.PrintErrors(loaded) > 0 || len(loaded) == 0 {
		t.Fatal("the module's packages do not load")
	}
	return loaded
}

func topFolder(path string) string {
	folder, _, _ := strings.Cut(strings.TrimPrefix(path, module), "/")
	return folder
}

func within(path, parent string) bool { return strings.HasPrefix(path+"/", parent+"/") }
