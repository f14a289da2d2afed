package binding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// Admission is what the gate knows of the keys for one host. It is zero without a gate.
type Admission struct {
	// Authority is the ID of the gate's CA.
	Authority string
	Pending   []v1alpha1.PendingKey
	// Boards are the servers that have the Host's key, and wait for approval.
	Boards []v1alpha1.PendingBoard
	// Refusals are the other callers that the gate keeps out.
	Refusals []lease.Knock
	// Unenrolled says that the Host names no enrolment, and Revoked that it names a revoked one.
	Unenrolled, Revoked bool
	// ForeignCA says that the Host was enrolled under another CA than the gate's.
	ForeignCA bool
	// Outnumbered says that the Host's CA is not the one that most Hosts need.
	Outnumbered bool
	// ImageKey is set while the Host asks for an install, whose image is to be sealed to it.
	ImageKey string
}

// refusals are in the order in which they are shown, so no unproven claim hides a proven one.
var refusals = []struct {
	cause  lease.Cause
	reason v1alpha1.Reason
	text   string
}{
	{lease.KeyExpired, v1alpha1.ReasonCertificateExpired, "An agent at %s has this host's certificate, which has expired"},
	{lease.KeySuperseded, v1alpha1.ReasonKeySuperseded, "An agent at %s has a key of another enrolment than the Host names, as when the Host was made anew"},
	{lease.KeyRevoked, v1alpha1.ReasonKeyRevoked, "An agent at %s has a key that was revoked, by a rotation, a retirement or the approval of another key"},
	{lease.KeyOfOtherCA, v1alpha1.ReasonForeignCertificate, "A caller at %s claims to be this host, which nothing proves: its certificate is from another CA than the gate's"},
	{lease.GateUntrusted, v1alpha1.ReasonGateNotTrusted, "A caller at %s claims to be this host, which nothing proves, and refuses the gate's certificate: " +
		"it trusts another CA, or else dials an address that the gate does not advertise, or has a clock that is far off"},
}

// shutOut says why the gate does not let the agent in, or returns nil.
func (f *HostFacts) shutOut() *Condition {
	const connected = v1alpha1.AgentConnected
	enrol := "run 'hostlease-coordinator enroll " + f.Key.Name + " --namespace " + f.Key.Namespace + " --out DIR' and install the files that it writes"
	a := f.Admission
	switch {
	case len(a.Pending) == 1:
		k := a.Pending[0]
		return False(connected, v1alpha1.ReasonPendingApproval, "The key %s from %s (%s) waits for approval. If that is this server, run %s",
			k.Fingerprint, describeAddress(k.Address), DescribeIdentity(k.Identity), f.HostCommand("approve"))
	case len(a.Pending) > 1:
		return False(connected, v1alpha1.ReasonPendingApproval, "%d keys wait for approval; see status.pendingKeys. For the one that 'hostlease-agent status' shows on this server, run %s",
			len(a.Pending), f.HostCommand("approve --fingerprint FINGERPRINT"))
	case len(a.Boards) > 0:
		return f.BoardWait(a.Boards)
	case a.ForeignCA && a.Outnumbered:
		return False(connected, v1alpha1.ReasonForeignCA, "The host was enrolled under another CA than the one that most Hosts need. To let it in, %s", enrol)
	case a.ForeignCA:
		return False(connected, v1alpha1.ReasonForeignCA, "Most Hosts, like this one, were enrolled under another CA than the one in Secret hostlease-ca. A restore skips a Secret that exists, "+
			"so run 'kubectl -n %s delete secret hostlease-ca' and restore it again at once. If no backup has it, %s", f.Key.Namespace, enrol)
	case a.Revoked:
		return False(connected, v1alpha1.ReasonRevoked, "The Host names an enrolment that is revoked, as after the restore of an old backup. A later key makes it Pending when it knocks; if there is none, %s", enrol)
	}
	for _, r := range refusals {
		if i := slices.IndexFunc(a.Refusals, func(k lease.Knock) bool { return k.Cause == r.cause }); i >= 0 {
			return False(connected, r.reason, "%s. If that is this server, %s, which touches no workload", fmt.Sprintf(r.text, describeAddress(a.Refusals[i].Address)), enrol)
		}
	}
	if a.Unenrolled {
		return False(connected, v1alpha1.ReasonDisconnected, "The Host names no enrolment, and no key of the gate's CA knocks. If the server has one, start it; if not, %s. If it has no system, run 'hostlease-coordinator host install %s --namespace %s --image URL --checksum SUM'", enrol, f.Key.Name, f.Key.Namespace)
	}
	return nil
}

// silence is for when no cause is known.
func (f *HostFacts) silence() *Condition {
	text := "No agent named " + f.Key.Name + " holds a lease"
	if f.Admission.Authority != "" {
		text += ", and no key knocks at the gate"
	}
	return False(v1alpha1.AgentConnected, v1alpha1.ReasonDisconnected, "%s: the server is off or cut off, or its agent does not run", text)
}

// BoardWait words the boards that wait for approval, of which there is at least one.
func (f *HostFacts) BoardWait(boards []v1alpha1.PendingBoard) *Condition {
	const connected, reason = v1alpha1.AgentConnected, v1alpha1.ReasonNewMainboard
	b, known := boards[0], DescribeIdentity(f.Recorded().Identity)
	switch {
	case len(boards) > 1:
		return False(connected, reason, "%d mainboards wait to replace the Host's (%s); see status.pendingBoards. For the one that is in this server, run %s",
			len(boards), known, f.HostCommand("approve --fingerprint FINGERPRINT"))
	case b.Replaced:
		return False(connected, reason, "The mainboard %s was replaced by the Host's present one (%s), and is not used. Only if it is back in this server, run %s",
			DescribeBoard(b), known, f.HostCommand("approve --fingerprint "+b.Fingerprint))
	case b.Fencer != "":
		return False(connected, reason, "The mainboard %s is not the Host's (%s), so that BMC is not used. If the board was replaced, run %s; if not, correct the fencer's entry",
			DescribeBoard(b), known, f.HostCommand("approve"))
	}
	return False(connected, reason, "The mainboard %s is not the Host's (%s), so that agent runs nothing. If the board was replaced, run %s. Do not approve a copy of the disk",
		DescribeBoard(b), known, f.HostCommand("approve"))
}

// DescribeBoard says which it is, and whose word that is.
func DescribeBoard(b v1alpha1.PendingBoard) string {
	if b.Fencer != "" {
		return fmt.Sprintf("that fencer %s finds at the BMC (%s)", b.Fencer, DescribeIdentity(b.Identity))
	}
	return fmt.Sprintf("of the agent at %s (%s)", describeAddress(b.Address), DescribeIdentity(b.Identity))
}

// DescribeIdentity lists the numbers that it has.
func DescribeIdentity(id v1alpha1.Identity) string {
	var said []string
	for _, part := range [][2]string{{"UUID", id.UUID}, {"serial", id.Serial}, {"board serial", id.BoardSerial}, {"machine ID", id.MachineID}} {
		if part[1] != "" {
			said = append(said, part[0]+" "+lease.Printable(part[1]))
		}
	}
	return cmp.Or(strings.Join(said, ", "), "no known UUID or serial")
}

func describeAddress(address string) string { return cmp.Or(address, "an unknown address") }
