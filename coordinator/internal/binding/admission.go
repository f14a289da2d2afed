package binding

import (
	"cmp"
	"strings"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// Admission is what the gate knows of the keys for one host. It is zero without a gate.
type Admission struct {
	// Authority is the ID of the gate's CA.
	Authority string
	Pending   []v1alpha1.PendingKey
	// Unenrolled says that the Host names no enrolment, and Revoked that it names a revoked one.
	Unenrolled, Revoked bool
	// ForeignCA says that the Host was enrolled under another CA than the gate's.
	ForeignCA bool
	// Outnumbered says that the Host's CA is not the one that most Hosts need.
	Outnumbered bool
}

// shutOut says why the gate does not let the agent in, or returns nil.
func (f *HostFacts) shutOut() *Condition {
	const connected = v1alpha1.AgentConnected
	enrol := "run 'hostlease-coordinator enroll " + f.Key.Name + " --namespace " + f.Key.Namespace + " --out DIR' and install the files that it writes"
	switch a := f.Admission; {
	case len(a.Pending) == 1:
		return False(connected, v1alpha1.ReasonPendingApproval, "The key %s waits for approval. If that is this server, run %s", describeKey(a.Pending[0]), f.HostCommand("approve"))
	case len(a.Pending) > 1:
		return False(connected, v1alpha1.ReasonPendingApproval, "%d keys wait for approval; see status.pendingKeys. For the one that 'hostlease-agent status' shows on this server, run %s",
			len(a.Pending), f.HostCommand("approve --fingerprint FINGERPRINT"))
	case a.ForeignCA && a.Outnumbered:
		return False(connected, v1alpha1.ReasonForeignCA, "The host was enrolled under another CA than the one that most Hosts need. To let it in, %s", enrol)
	case a.ForeignCA:
		return False(connected, v1alpha1.ReasonForeignCA, "Most Hosts, like this one, were enrolled under another CA than the one in Secret hostlease-ca. A restore skips a Secret that exists, "+
			"so run 'kubectl -n %s delete secret hostlease-ca' and restore it again at once. If no backup has it, %s", f.Key.Namespace, enrol)
	case a.Revoked:
		return False(connected, v1alpha1.ReasonRevoked, "The Host names an enrolment that is revoked, as after the restore of an old backup. A later key makes it Pending when it knocks; if there is none, %s", enrol)
	case a.Unenrolled:
		return False(connected, v1alpha1.ReasonDisconnected, "The Host names no enrolment, and no key of the gate's CA knocks. If the server has one, run 'hostlease-agent status' on it; if not, %s", enrol)
	}
	return nil
}

func describeKey(k v1alpha1.PendingKey) string {
	text := k.Fingerprint + " from " + cmp.Or(k.Address, "an unknown address")
	var said []string
	for _, part := range [][2]string{{"UUID", k.Identity.UUID}, {"serial", k.Identity.Serial}, {"machine ID", k.Identity.MachineID}} {
		if part[1] != "" {
			said = append(said, part[0]+" "+part[1])
		}
	}
	if len(said) > 0 {
		text += " (" + strings.Join(said, ", ") + ")"
	}
	return text
}
