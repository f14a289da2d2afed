package power

import (
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

const (
	// maxBoards bounds status.pendingBoards.
	maxBoards    = 8
	boardVersion = 1
	// foreignFor is how long a BMC must have been another server's beside a connected agent, whose lease outlasts it.
	foreignFor = 2 * time.Minute
)

// boardApproval is what [v1alpha1.BoardAnnotation] holds.
type boardApproval struct {
	Version  int          `json:"version"`
	Approved lease.Server `json:"approved"`
	Replaced lease.Server `json:"replaced,omitzero"`
}

// approvalOn is zero, and so approves nothing, if the annotation cannot be read.
func approvalOn(h *v1alpha1.Host) (a boardApproval) {
	if text := h.Annotations[v1alpha1.BoardAnnotation]; text == "" || json.Unmarshal([]byte(text), &a) != nil || a.Version != boardVersion {
		return boardApproval{}
	}
	return a
}

func serverOf(id v1alpha1.Identity) lease.Server { return lease.Introduction(id).Server() }

func identityOf(s lease.Server) v1alpha1.Identity {
	return v1alpha1.Identity{UUID: s.UUID, Serial: s.Serial, BoardSerial: s.BoardSerial}
}

func numbersOf(b v1alpha1.PendingBoard) lease.Server {
	s := serverOf(b.Identity)
	s.SKU = b.SKU
	return s
}

func lastKnown(h *v1alpha1.Host) v1alpha1.LastKnown { return (&binding.HostFacts{Host: h}).Recorded() }

// ApproveBoard makes b the Host's board, for the gate and for fencers alike.
func ApproveBoard(h *v1alpha1.Host, b v1alpha1.PendingBoard) {
	known := lastKnown(h)
	text, _ := json.Marshal(boardApproval{boardVersion, numbersOf(b), serverOf(known.Identity)}) // strings always encode
	metav1.SetMetaDataAnnotation(&h.ObjectMeta, v1alpha1.BoardAnnotation, string(text))
	known.Identity = identityOf(numbersOf(b))
	h.Spec.LastKnown = &known
	h.Spec.Revise()
}

// AdmitsBoard says whether an agent with the Host's key may run on that server. One that
// knows its disk to be from another server needs an approval, and any other must not conflict with one.
func AdmitsBoard(h *v1alpha1.Host, s lease.Server, isNew bool) bool {
	approved := approvalOn(h).Approved
	like := compareServers(approved, s)
	if !isNew {
		return like != otherServer
	}
	// A BMC may give fewer numbers than firmware does. Once an agent has given more, a mere likeness is not enough.
	known := lastKnown(h).Identity
	return like == sameServer && (s == approved || known == identityOf(s) || known == identityOf(approved))
}

// BoardIsApproved says that nothing is left to approve of b.
func BoardIsApproved(h *v1alpha1.Host, b v1alpha1.PendingBoard) bool {
	return approvalOn(h).Approved == numbersOf(b) && HasBoard(h, b)
}

// HasBoard says that the Host was last known with this board.
func HasBoard(h *v1alpha1.Host, b v1alpha1.PendingBoard) bool {
	return compareServers(numbersOf(b), serverOf(lastKnown(h).Identity)) == sameServer
}

// BoardOf returns a server's numbers as a board that waits on the Host.
func BoardOf(h *v1alpha1.Host, s lease.Server) v1alpha1.PendingBoard {
	return v1alpha1.PendingBoard{
		Fingerprint: s.Fingerprint(), Identity: identityOf(s), SKU: s.SKU,
		Replaced: compareServers(s, approvalOn(h).Replaced) == sameServer,
	}
}

// PendingBoards are those that 'host approve' may accept: none while an agent is connected.
func (f *Facts) PendingBoards() []v1alpha1.PendingBoard {
	if f.Etcd != nil || f.Agent.Report != nil || f.Agent.Problem != nil || len(f.Admission.Pending) > 0 {
		return nil
	}
	boards := slices.Clone(f.Admission.Boards)
	// While one BMC still shows the Host's board, another that does not is a wrong entry.
	if len(f.usableFencers()) == 0 {
		for _, by := range f.Fencers {
			listed := func(b v1alpha1.PendingBoard) bool {
				return compareServers(by.Target.Server, numbersOf(b)) == sameServer
			}
			if f.unusable(by).Reason == v1alpha1.ReasonForeignBMC && f.mayBeNewBoard(by) && !slices.ContainsFunc(boards, listed) {
				b := BoardOf(f.Host, by.Target.Server)
				b.Fencer = by.Name
				boards = append(boards, b)
			}
		}
	}
	return boards[:min(len(boards), maxBoards)]
}

// ForeignBoards notes, when the agent goes, the boards that fencers showed while it was
// still there. Their entries are wrong, and must not pass for a new board at each reboot.
func (f *Facts) ForeignBoards() (fingerprints []string) {
	s := f.Host.Status
	fenceable := meta.FindStatusCondition(s.Conditions, string(v1alpha1.Fenceable))
	switch {
	case f.Agent.Report != nil:
		return nil
	case !meta.IsStatusConditionTrue(s.Conditions, string(v1alpha1.AgentConnected)):
		return s.ForeignBoards
	case fenceable == nil || fenceable.Reason != string(v1alpha1.ReasonForeignBMC) || f.Now.Sub(fenceable.LastTransitionTime.Time) < foreignFor:
		return nil
	}
	for _, by := range f.Fencers {
		if by.Allowed && by.Target != nil && compareServers(by.Target.Server, f.server()) == otherServer {
			fingerprints = append(fingerprints, by.Target.Server.Fingerprint())
		}
	}
	return fingerprints[:min(len(fingerprints), maxBoards)]
}

// mayBeNewBoard is for a fencer whose BMC is not the Host's.
func (f *Facts) mayBeNewBoard(by binding.Fencer) bool {
	return f.Agent.Report == nil && !f.knownBySerialAlone() && !slices.Contains(f.ForeignBoards(), by.Target.Server.Fingerprint())
}

// BoardAwaitsApproval says that the Host is Pending. A board that was replaced asks
// for nothing, and a release that waits for a silent host has a phase of its own.
func (f *Facts) BoardAwaitsApproval() bool {
	return f.Stage() != v1alpha1.StageReleasing && slices.ContainsFunc(f.PendingBoards(), func(b v1alpha1.PendingBoard) bool { return !b.Replaced })
}

// boardRefusal is why no fencer powers the host on, if that is a board which nobody has approved.
func (f *Facts) boardRefusal() string {
	if boards := f.PendingBoards(); len(boards) > 0 && f.Fenceable().Reason == v1alpha1.ReasonForeignBMC {
		return f.BoardWait(boards).Message
	}
	return ""
}
