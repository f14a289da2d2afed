package bmcs

import (
	"encoding/json"
	"testing"

	"github.com/hostlease/hostlease/lab/internal/redfish"
)

// info is the part of 'bmc info -o json' that users rely on.
type info struct {
	Manufacturer string `json:"manufacturer"`
	Model        string `json:"model"`
	Serial       string `json:"serial"`
	UUID         string `json:"uuid"`
}

func (c cli) info() (got info) {
	c.t.Helper()
	stdout, _ := c.exits(0, "bmc info -o json")
	must(c.t, json.Unmarshal([]byte(stdout), &got))
	return got
}

func TestRedfishCommands(t *testing.T) {
	t.Parallel()
	s := serve(t, redfish.Config{TLS: true})
	c := onRedfish(t, s.Address()+redfish.SystemPath).with("--ca-file=" + writeFile(t, t.TempDir(), "ca.crt", string(s.Certificate())))

	c.prints("power status -o json", `{"power":"on"}`)
	if requests := s.Counts().Requests; len(requests) > 5 {
		t.Errorf("power status took more than 5 requests: %q", requests)
	}
	c.prints("power on", "on") // it is on already
	c.prints("power reset", "on")
	c.prints("power soft", "off")
	c.fails(1, "power reset", "turn it on")
	c.prints("power cycle", "on")
	wantList(t, "resets", s.Counts().Resets, "ForceRestart", "GracefulShutdown", "On")

	for words, boot := range map[string]struct{ line, override string }{
		"boot cdrom":             {"cdrom at the next boot", "Cd Once"},
		"boot BIOS":              {"bios at the next boot", "BiosSetup Once"},
		"boot disk --persistent": {"disk at every boot", "Hdd Continuous"},
	} {
		c.prints(words, boot.line)
		want(t, words, s.Boot(redfish.SystemPath), boot.override)
	}
	want(t, "info", c.info(), info{"Hostlease", "Lab server", s.Text(redfish.SystemPath, "SerialNumber"), s.Text(redfish.SystemPath, "UUID")})
}

func TestUnconfirmedChangeFails(t *testing.T) {
	t.Parallel()
	for words, tc := range map[string]struct {
		quirk redfish.Quirk
		still string
	}{
		"power off":   {redfish.IgnoresPower, "still says on"},
		"power cycle": {redfish.IgnoresPower, "still says on"},
		"boot pxe":    {redfish.IgnoresBoot, "still None"},
	} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			onRedfish(t, quirky(t, tc.quirk).Address()).with(shortTimeout).fails(1, words, "did not confirm", tc.still, "--timeout")
		})
	}
	t.Run("power off on ipmi_sim", func(t *testing.T) {
		t.Parallel()
		s := simulate(t)
		must(t, s.IgnorePower())
		onIPMI(t, s.Address()).with(shortTimeout).fails(1, "power off", "did not confirm", "still says on")
		wantSim(t, s, "power 0")
	})
}

func TestWrongUsageReachesNoBMC(t *testing.T) {
	t.Parallel()
	s := quirky(t)
	c := owning(t, s)
	c.fails(2, "power of", "name one of")
	c.fails(2, "power off --yes --bmc=", "--bmc needs an address")
	c.fails(2, "power off --yes --timeout=0s", "more than zero")
	c.fails(2, "power status --bmc="+s.Address(), "needs a login")
	c.fails(2, "power status --bmc="+s.URL(), "redfish://")
	wantList(t, "requests", s.Counts().Requests)
}

func TestPasswordFromTheEnvironment(t *testing.T) {
	t.Parallel()
	cli{
		t: t, password: redfish.Password, env: []string{"HOSTLEASE_BMC_PASSWORD=" + redfish.Password},
		flags: []string{"--bmc=" + quirky(t).Address(), "--username=" + redfish.Username},
	}.prints("power status", "on")
}
