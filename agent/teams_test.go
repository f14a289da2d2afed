package agent_test

import (
	"fmt"
	"testing"

	"github.com/hostlease/hostlease/lease"
)

func TestATeamsNameOutlastsItsMachineAndTheAgent(t *testing.T) {
	r := newRig(t)
	if got := r.start().Report.LastTenant; got != nil {
		t.Errorf("a new host's last tenant is %+v", got)
	}
	r.order(lease.ProvisionOrder{Tenancy: lease.Tenancy{Binding: "a", Namespace: "team-a"}, Format: lease.Script, Bootstrap: []byte(r.script(""))})
	r.awaitState(lease.Provisioned)
	r.want(r.release("a"), lease.Idle, "")
	r.halt()
	if got := r.start().Report.LastTenant; got == nil || got.Namespace != "team-a" {
		t.Errorf("the last tenant is %+v", got)
	}
}

func TestAHostTellsOfItsGPUAndItsPassword(t *testing.T) {
	r := newRig(t)
	for name, value := range map[string]string{"class": "0x030200", "vendor": "0x10de", "device": "0x2330"} {
		r.write("root/sys/bus/pci/devices/0000:3b:00.0/"+name, value)
	}
	r.write("password", "secret")
	r.settings = fmt.Sprintf("fence: [{host: %s, address: 'redfish://127.0.0.1:1', username: u, passwordFile: %s}]\n", hostName, r.path("password"))
	if got := r.start().Report.Inventory.Accelerators; len(got) != 1 || got[0].ID != "10de:2330" {
		t.Errorf("the accelerators are %+v", got)
	}
	r.until("a claim that tells of the password", func() bool {
		claim := r.mirror.Agent(hostName).Claim
		return claim != nil && claim.HoldsBMCPasswords
	})
}
