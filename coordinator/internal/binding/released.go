package binding

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// A claim from an old snapshot of etcd may not tell of kept data, an image or the last
// tenant, and the Machine that it won would fail. So a claim must show that it is current.

// releasedAnnotation has the Host's UID, the binding that it was last cleaned of, and
// whether that left a pool's data. With the UID, a copy from an old backup counts for nothing.
const releasedAnnotation = "hostlease.io/released"

// NoteRelease records on h what the agent's report says was last cleaned. That report
// must answer the Host's own binding or request.
func (f *HostFacts) NoteRelease(h *v1alpha1.Host) {
	if r := f.Agent.Report; r != nil {
		metav1.SetMetaDataAnnotation(&h.ObjectMeta, releasedAnnotation, fmt.Sprintf("%s/%s/%t", h.UID, r.Deprovisioned, r.KeptFor != ""))
	}
}

func (f *HostFacts) lastRelease() (id lease.BindingID, keptData, noted bool) {
	uid, rest, noted := strings.Cut(f.Host.Annotations[releasedAnnotation], "/")
	text, kept, _ := strings.Cut(rest, "/")
	return lease.BindingID(text), kept == strconv.FormatBool(true), noted && uid == string(f.Host.UID)
}

// Released says that this very Host was last cleaned of the binding, whatever caches say.
func (f *HostFacts) Released(b lease.BindingID) bool {
	id, _, noted := f.lastRelease()
	return noted && id == b
}

// Challenge is "" unless the agent's claim may be older than the Host or its last release.
// It is then what a live agent must repeat. An agent of an earlier release cannot, and is believed until its first release.
func (f *HostFacts) Challenge() lease.RequestID {
	r := f.Report()
	if r == nil || f.Agent.Claim == nil || r.State != lease.Idle {
		return ""
	}
	if id, _, noted := f.lastRelease(); noted && r.Deprovisioned == id || !noted && !r.Knows(lease.Challenge) {
		return ""
	}
	sum := sha256.Sum256([]byte(string(f.Host.UID) + f.Host.Annotations[releasedAnnotation]))
	if id := lease.RequestID(hex.EncodeToString(sum[:8])); r.Answered != id {
		return id
	}
	return ""
}

// ReportMissesRelease says that the Host knows of a release which the agent's claim does not show.
func (f *HostFacts) ReportMissesRelease() bool {
	_, _, noted := f.lastRelease()
	return noted && f.Challenge() != ""
}

// ReportPredatesRelease says that the claim must win no Machine. Two cleanings of
// one binding are told apart if only one of them left data.
func (f *HostFacts) ReportPredatesRelease() bool {
	_, keptData, noted := f.lastRelease()
	return f.Challenge() != "" || noted && keptData != (f.Agent.Report.KeptFor != "")
}

// reportMayBeOld is for a report in any state, which a lagging watch may show too. A host at work has its binding to go by.
func (f *HostFacts) reportMayBeOld() bool {
	if stage := f.Stage(); stage == v1alpha1.StageBound || stage == v1alpha1.StageReleasing {
		return false
	}
	// Another binding may be a later one, which a restored Host has missed.
	if r := f.Agent.Report; r.Binding != "" {
		return f.Released(r.Binding)
	}
	return f.ReportPredatesRelease()
}

// KeptDataUnproven says that only a claim which may be old names a pool. Stored, that could give it another's data.
func (f *HostFacts) KeptDataUnproven() bool {
	return f.Binding() == nil && f.Challenge() != "" && f.Agent.Report.KeptFor != ""
}
