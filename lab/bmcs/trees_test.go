package bmcs

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lab/internal/redfish"
)

const treesVariable = "HOSTLEASE_REDFISH_TREES"

// capturedTrees skips even under CI, since the captures are not part of the repository.
func capturedTrees(t *testing.T) string {
	t.Helper()
	folder := os.Getenv(treesVariable)
	if folder == "" {
		t.Skip(treesVariable + " names no folder of captured trees")
	}
	return folder
}

// capturedSystem is an entry of expected.json, which was made with no Redfish library.
type capturedSystem struct {
	info
	Path       string   `json:"path"`
	PowerState string   `json:"power_state"`
	ResetTypes []string `json:"reset_types"`
}

func TestCapturedTrees(t *testing.T) {
	t.Parallel()
	folder := capturedTrees(t)
	text, err := os.ReadFile(filepath.Join(folder, "expected.json"))
	must(t, err)
	var trees map[string]struct{ Systems []capturedSystem }
	must(t, json.Unmarshal(text, &trees))
	if len(trees) == 0 {
		t.Fatal("expected.json lists no tree")
	}
	for name, tree := range trees {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serve(t, redfish.Config{Tree: filepath.Join(folder, name)})
			system, address := tree.Systems[len(tree.Systems)-1], s.Address()
			if len(tree.Systems) > 1 {
				onRedfish(t, address).fails(1, "power status", tree.Systems[0].Path, system.Path)
				address += system.Path
			}
			tryOtherResources(t, s, filepath.Join(folder, name), system)
			tryProof(t, s, name, system)
			tryCommands(t, s, onRedfish(t, address), system)
			tryOwnCycle(t, s, system)
		})
	}
}

func tryCommands(t *testing.T, s *redfish.Server, c cli, system capturedSystem) {
	trim := strings.TrimSpace
	want(t, "info", c.info(), info{trim(system.Manufacturer), trim(system.Model), trim(system.Serial), system.UUID})
	c.prints("power status", strings.ToLower(system.PowerState))

	s.Edit(system.Path, func(r redfish.Resource) { r["PowerState"] = "On" })
	c.prints("power off", "off")
	c.prints("power on", "on")
	c.prints("power cycle", "on")
	wantList(t, "resets", s.Counts().Resets, "ForceOff", "On", "ForceOff", "On")

	c.prints("boot pxe", "pxe at the next boot")
	want(t, "override", s.Boot(system.Path), "Pxe Once")
	var durations []any
	s.Edit(system.Path, func(r redfish.Resource) {
		durations, _ = r["Boot"].(redfish.Resource)["BootSourceOverrideEnabled@Redfish.AllowableValues"].([]any)
	})
	if durations != nil && !slices.Contains(durations, "Continuous") {
		c.fails(1, "boot disk --persistent", "lacks the feature")
		return
	}
	c.prints("boot disk --persistent", "disk at every boot")
	want(t, "override", s.Boot(system.Path), "Hdd Continuous")
}

func tryOwnCycle(t *testing.T, s *redfish.Server, system capturedSystem) {
	before, kind := len(s.Counts().Resets), "ForceRestart"
	if slices.Contains(system.ResetTypes, "PowerCycle") {
		kind = "PowerCycle"
	}
	must(t, bmc.Command(bounded(t), open(t, s.Address()+system.Path, redfish.Username, redfish.Password), bmc.Cycle))
	wantList(t, "a cycle in one command", s.Counts().Resets[before:], kind)
}

// A Manager is on while its server is off, and a Chassis may hold several servers.
func tryOtherResources(t *testing.T, s *redfish.Server, tree string, system capturedSystem) {
	for _, collection := range []string{"Managers", "Chassis"} {
		files, err := filepath.Glob(filepath.Join(tree, "redfish/v1", collection, "*/index.json"))
		must(t, err)
		if len(files) == 0 {
			t.Fatalf("the tree has no %s", collection)
		}
		c := onRedfish(t, s.Address()+strings.TrimPrefix(filepath.Dir(files[0]), tree))
		for _, words := range []string{"power status", "power on", "bmc info"} {
			c.fails(1, words, "no ComputerSystem", system.Path)
		}
	}
}

func tryProof(t *testing.T, s *redfish.Server, tree string, system capturedSystem) {
	info, err := open(t, s.Address()+system.Path, redfish.Username, redfish.Password).Info(bounded(t))
	must(t, err)
	firmware := bmc.Identity{UUID: strings.ToLower(system.UUID), Serial: system.Serial, BoardSerial: "BOARD-7"}
	if strings.HasPrefix(tree, "dell") {
		firmware.Serial, firmware.BoardSerial = info.SKU, "."+info.SKU+"."+system.Serial+"."
	}
	if system.Serial == "" {
		wantError(t, bmc.Prove(info, firmware), bmc.ErrUnproven)
		return
	}
	wantError(t, bmc.Prove(info, firmware), nil)
	wantError(t, bmc.Prove(info, bmc.Identity{UUID: firmware.UUID, Serial: firmware.Serial}), nil)
	wantError(t, bmc.Prove(info, bmc.Identity{UUID: firmware.UUID, Serial: "TWIN-1", BoardSerial: "BOARD-8"}), bmc.ErrForeign)
}
