package bmcs

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lab/internal/redfish"
)

func (c cli) bios() (s bmc.BIOSSettings) {
	c.t.Helper()
	stdout, _ := c.exits(0, "bios get -o json")
	must(c.t, json.Unmarshal([]byte(stdout), &s))
	return s
}

func (c cli) wantPending(text string) {
	c.t.Helper()
	pending, err := json.Marshal(c.bios().Pending)
	must(c.t, err)
	want(c.t, "pending", string(pending), text)
}

func withBIOS(t *testing.T, quirks ...redfish.Quirk) (*redfish.Server, cli) {
	s := quirky(t, quirks...)
	s.AddBIOS()
	return s, onRedfish(t, s.Address())
}

func TestBIOSCommands(t *testing.T) {
	t.Parallel()
	s, c := withBIOS(t)
	c.fails(2, "bios set", "KEY=VALUE")
	c.fails(2, "bios set Turbo", "KEY=VALUE")
	c.fails(2, "bios set Turbo=On Turbo=Off", "two values")
	c.fails(1, "bios set Turbo=On Virtualisation=Enabled BootDelay=61 Model=X", "did you mean Virtualization", "up to 60", "Model is read-only")
	c.wantPending(`{}`)

	c.exits(0, "bios set Turbo=On BootDelay=7 Console=true")
	c.prints("bios set Turbo=Off", "Turbo:  stays Off")
	c.wantPending(`{"BootDelay":7,"Console":true}`)
	text, _ := c.exits(0, "bios get")
	wantPhrases(t, text, "5 (pending: 7)", "***")
	wantList(t, "resets", s.Counts().Resets)

	c.exits(0, "power cycle")
	c.wantPending(`{}`)
	want(t, "BootDelay", c.bios().Attributes["BootDelay"], "7")
	want(t, "open sessions", s.Counts().OpenSessions, 0)

	s.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == redfish.RegistryPath {
			w.WriteHeader(http.StatusBadRequest)
		}
		return r.URL.Path == redfish.RegistryPath
	})
	c.fails(1, "bios set BootDelay=61", "registry")
	c.prints("bios set BootDelay=7", "Unchanged:  the values already hold")

	onRedfish(t, quirky(t).Address()).fails(1, "bios get", "shows no BIOS settings")
	onIPMI(t, simulate(t).Address()).fails(1, "bios get", "need a BMC with Redfish")
}

func TestBIOSQuirks(t *testing.T) {
	t.Parallel()
	for _, q := range []redfish.Quirk{
		redfish.NeedsIfMatch, redfish.ETagOnlyInBody, redfish.WeakETag, redfish.GzipETag, redfish.EmptyETag, redfish.InPOST,
		redfish.NeedsJob, redfish.NoApplyTime, redfish.OneJob,
	} {
		t.Run(string(q), func(t *testing.T) {
			_, c := withBIOS(t, q)
			c.exits(0, "bios set Turbo=On")
			c.exits(0, "bios set Turbo=On")
			if c.wantPending(`{"Turbo":"On"}`); q == redfish.OneJob {
				c.fails(1, "bios set Console=true", "earlier BIOS job")
			}
		})
	}
	_, c := withBIOS(t, redfish.DropsStaged)
	c.fails(1, "bios set Turbo=On", "has not staged Turbo")
}

func TestBIOSOfCapturedTrees(t *testing.T) {
	t.Parallel()
	folder := capturedTrees(t)
	for tree, tc := range map[string]struct{ set, version, bad string }{
		"dell-idrac9-r750":    {"SysProfile=Custom ProcCStates=Enabled AcPwrRcvryUserDelay=180", "1.8.2", "AcPwrRcvryUserDelay=1"},
		"hpe-ilo5-dl385":      {"AcpiHpet=Disabled", "A42 v2.60 (08/11/2022)", "AcpiHpt=Disabled"},
		"lenovo-xcc-sr670v2":  {"Processors_P2PRequestRedirect=true", "U8E122J", "Processors_P2PRequestRedirect=7"},
		"supermicro-sys821ge": {"AES_NI_3C75=Disable ConsoleRedirection_007E=true", "1.4", "Password_0250=x"},
	} {
		t.Run(tree, func(t *testing.T) {
			s := serve(t, redfish.Config{Tree: filepath.Join(folder, tree), Quirks: []redfish.Quirk{redfish.NeedsIfMatch}})
			c := onRedfish(t, s.Address())
			c.fails(1, "bios set "+tc.bad, "refused")
			c.exits(0, "bios set "+tc.set)
			c.exits(0, "power cycle")
			after := c.bios()
			for pair := range strings.FieldsSeq(tc.set) {
				name, _, _ := strings.Cut(pair, "=")
				want(t, "after the reset", fmt.Sprint(name, "=", after.Attributes[name].String()), pair)
			}
			firmware, err := bmc.FirmwareOf(connect(t, s))
			must(t, err)
			v, err := firmware.Versions(bounded(t))
			if must(t, err); len(v.Components) < 10 || v.Components[0].Version != tc.version || v.Components[1].Name != "BMC" || v.SecureBoot != "Disabled" {
				t.Errorf("got %+v", v)
			}
		})
	}
}
