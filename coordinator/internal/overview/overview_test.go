package overview

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// conditions reads "Type=Status/Reason", with "@AGE" unless it is new.
func conditions(texts ...string) (all []metav1.Condition) {
	for _, text := range texts {
		parts := append(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("=/@", r) }), "0s")
		age, _ := time.ParseDuration(parts[3])
		all = append(all, metav1.Condition{
			Type: parts[0], Status: metav1.ConditionStatus(parts[1]), Reason: parts[2], Message: "Mend " + parts[2], LastTransitionTime: metav1.NewTime(now.Add(-age)),
		})
	}
	return all
}

func free(phase v1alpha1.Phase, texts ...string) v1alpha1.Host {
	return v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "h"}, Status: v1alpha1.HostStatus{Phase: phase, Conditions: conditions(texts...)}}
}

func bound(phase v1alpha1.Phase, texts ...string) v1alpha1.Host {
	h := free(phase, append(texts, "Available=False/Bound@99h")...)
	h.Spec.Binding = &v1alpha1.Binding{ID: "b"}
	return h
}

func machine(bindingID string, texts ...string) []Object {
	annotations := map[string]string{v1alpha1.HostAnnotation: "h", v1alpha1.BindingAnnotation: bindingID}
	return []Object{{Machine, metav1.ObjectMeta{Name: "m", Annotations: annotations}, conditions(texts...)}}
}

func reportOf(hosts []v1alpha1.Host, others []Object) *Report {
	return Of(Fleet{Namespace: "fleet", Now: now, Coordinator: Running, Hosts: hosts, Others: others}, strings.Clone)
}

func TestCauses(t *testing.T) {
	const away, failed = "AgentConnected=False/Disconnected", "Provisioned=False/ProvisioningFailed"
	expiring := free("Available")
	expiring.Status.CertificateExpires = new(metav1.NewTime(now.Add(time.Hour)))
	dead := free("Enrolled", away, "Available=False/Disconnected")
	pending := free("Pending", "AgentConnected=False/PendingApproval", "Available=False/PendingApproval")
	for _, h := range []v1alpha1.Host{dead, pending} {
		h.Status.Conditions[0].Message += ". The host has not been heard since noon"
	}
	const cleaning = "Available=False/Cleaning@99h" // it was InUse before
	slow := free("Deprovisioning", cleaning)
	slow.Status.Step = &v1alpha1.RunningStep{StartedAt: metav1.NewTime(now.Add(-time.Hour))}
	for name, tc := range map[string]struct {
		host     v1alpha1.Host
		machines []Object
		want     string
	}{
		"all is well":                    {bound("Provisioned", "AgentConnected=True/Connected", "BMCReady=False/NoBMC", "Fenceable=False/NoFencer"), machine("b", "Paused=False/NotPaused"), ""},
		"one cause shows once":           {free("Pending", "Available=False/PendingApproval", "AgentConnected=False/PendingApproval"), nil, "Host AgentConnected/PendingApproval"},
		"a later release's reason shows": {free("Novel", "Cooled=False/FanBroken"), nil, "Host Cooled/FanBroken"},
		"a free host may be off":         {free("Off", away, "Available=False/Off"), nil, ""},
		"a bound one may not":            {bound("Off", away), nil, "Host AgentConnected/Disconnected"},
		"maintenance explains silence":   {bound("Maintenance", away, "InMaintenance=True/Off"), nil, "Host InMaintenance/Off"},
		"but hides no quarantine":        {free("Maintenance", "Available=False/JournalDamaged", "InMaintenance=True/Drained"), nil, "Host Available/JournalDamaged, Host InMaintenance/Drained"},
		"a reinstall is silent":          {bound("Provisioning", away, "Provisioned=False/Provisioning@5m"), nil, ""},
		"a bootstrap hangs":              {bound("Provisioning", "Provisioned=False/Provisioning@31m"), nil, "Host Provisioned/Provisioning"},
		"a drain takes its time":         {bound("Provisioned", "Released=False/Draining@1m"), nil, ""},
		"a drain is stuck":               {bound("Provisioned", "Released=False/Draining@11m"), nil, "Host Released/Draining"},
		"a Machine repeats its Host":     {bound("Failed", failed), machine("b", failed, "Ready=False/ProvisioningFailed"), "Host Provisioned/ProvisioningFailed"},
		"an earlier Machine does not":    {bound("Failed", failed), machine("a", failed), "Host Provisioned/ProvisioningFailed, Machine Provisioned/ProvisioningFailed"},
		"a Machine waits":                {free("Available"), machine("", "Provisioned=False/NoHostAvailable"), "Machine Provisioned/NoHostAvailable"},
		"trouble by being true":          {free("Available", "Unreadable=True/UnreadableField", "DataKept=True/KeptForPool"), nil, "Host Unreadable/UnreadableField"},
		"our clock is behind":            {bound("Failed", failed+"@-1h"), nil, "Host Provisioned/ProvisioningFailed"},
		"a dead host shows once":         {dead, nil, "Host AgentConnected/Disconnected"},
		"and so does a key":              {pending, nil, "Host AgentConnected/PendingApproval"},
		"a new board is no dead host":    {free("Pending", "AgentConnected=False/NewMainboard", "Available=False/Disconnected"), nil, "Host AgentConnected/NewMainboard"},
		"a maintenance hides no board":   {bound("Pending", "AgentConnected=False/NewMainboard", "InMaintenance=True/Drained"), nil, "Host AgentConnected/NewMainboard, Host InMaintenance/Drained"},
		"a host that is held back":       {free("Quarantined", "Available=False/RepeatedFailures"), nil, "Host Available/RepeatedFailures"},
		"a reinstall is lost":            {bound("Unreachable", away, "Provisioned=False/Provisioning@5m"), nil, "Host AgentConnected/Disconnected"},
		"a cleaning has just begun":      {free("Deprovisioning", cleaning), nil, ""},
		"a cleaning hangs":               {slow, nil, "Host Available/Cleaning"},
		"a request lapses by itself":     {free("Available", "Available=False/RequestPending@99h"), nil, ""},
		"a certificate ends":             {expiring, nil, "Host CertificateValid/CertificateExpiring"},
	} {
		var got []string
		for _, c := range reportOf([]v1alpha1.Host{tc.host}, tc.machines).Causes {
			got = append(got, fmt.Sprintf("%s %s/%s", c.Kind, c.Condition, c.Reason))
		}
		if strings.Join(got, ", ") != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestOlderAgentsAreNamedEvenIfTheyAreMost(t *testing.T) {
	var hosts []v1alpha1.Host
	for i, version := range []string{"v0.9.0", "v0.10.0", "v0.9.0", "", "v9.0.0'; reboot"} {
		h := free("Available")
		h.Name, h.Status.AgentVersion = fmt.Sprint(i), version
		hosts = append(hosts, h)
	}
	var names []string
	for _, o := range reportOf(hosts, nil).Causes[0].Objects {
		if names = append(names, o.Name); !strings.Contains(o.Message, `"status.agentVersion!=v0.10.0"`) || strings.Contains(o.Message, "reboot") {
			t.Error(o.Message)
		}
	}
	if !slices.Equal(names, []string{"0", "2", "4"}) {
		t.Errorf("%q are behind", names)
	}
}

func TestAnyFleetFitsTheScreenAndIsHarmless(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"\x1b[2J", "\r", "\n", "\t", "\u202e", "\u009b", "\xff", "é", strings.Repeat("long ", 50)}
	for _, reasons := range []int{1, 5, 200} {
		hosts := make([]v1alpha1.Host, 5000)
		for i := range hosts {
			h := free("Enrolled", fmt.Sprint("Available=False/Reason", random.IntN(reasons)))
			for range random.IntN(20) {
				h.Status.Conditions[0].Message += pieces[random.IntN(len(pieces))]
			}
			h.Name, h.Status.AgentVersion = fmt.Sprint("worker-", i), fmt.Sprint("v1.0.", i, pieces[random.IntN(len(pieces))][:i%2])
			hosts[i] = h
		}
		report := reportOf(hosts, nil)
		for _, s := range []Screen{{80, 24}, {120, 40}} {
			var out strings.Builder
			if err := report.Write(&out, s); err != nil {
				t.Fatal(err)
			}
			text := out.String()
			harmful := strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) || r == unicode.ReplacementChar })
			if s.rowsFor(strings.Split(text, "\n")...) > s.Rows || harmful || !strings.Contains(text, "Available/Reason") || reasons > s.Rows && !strings.Contains(text, "-o json") {
				t.Errorf("%d reasons on %v:\n%q", reasons, s, text)
			}
		}
	}
}
