package history

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/utils/ptr"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

var kinds = map[metav1.GroupResource]Kind{
	{Group: "hostlease.io", Resource: "hosts"}:                                Host,
	{Group: "machine.openshift.io", Resource: "machines"}:                     Machine,
	{Group: "infrastructure.cluster.x-k8s.io", Resource: "hostleasemachines"}: Machine,
	{Group: "cluster.x-k8s.io", Resource: "machines"}:                         Owner,
	{Resource: "nodes"}: Node,
}

// write is a request that the API server did not refuse.
type write struct {
	kind               Kind
	name               string
	deletes            bool
	byCoordinator      bool
	byHand             bool // by neither the coordinator nor one of its commands
	received, answered time.Time
	// answer is nil if the outcome is unknown, as when either side was killed.
	answer *answer
}

// answer has the fields that matter of each Kind, and of a Status.
type answer struct {
	Kind     string
	Metadata metav1.ObjectMeta
	Spec     struct {
		v1alpha1.HostSpec
		ProviderID string
		Taints     []corev1.Taint
	}
	Status  json.RawMessage
	Details metav1.StatusDetails
}

// readWrites returns the writes in a namespace, and to the teams and Nodes whose names
// end in it, in the order of their arrival.
func readWrites(log io.Reader, namespace string) ([]write, error) {
	latest := map[types.UID]*auditv1.Event{}
	lines := bufio.NewScanner(log)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		// A line is torn if the API server was killed in it, or is writing it now.
		if line := lines.Bytes(); bytes.Contains(line, []byte(namespace+`"`)) && json.Valid(line) {
			event := &auditv1.Event{}
			if err := json.Unmarshal(line, event); err != nil {
				return nil, fmt.Errorf("read the audit log: %w", err)
			}
			latest[event.AuditID] = event
		}
	}
	var writes []write
	for _, event := range latest {
		ref, status := event.ObjectRef, event.ResponseStatus
		w := write{
			kind: kinds[metav1.GroupResource{Group: ref.APIGroup, Resource: ref.Resource}], name: ref.Name,
			deletes: event.Verb == "delete", byCoordinator: event.ImpersonatedUser != nil && strings.HasPrefix(event.ImpersonatedUser.Username, "system:serviceaccount:"),
			received: event.RequestReceivedTimestamp.Time, answered: event.StageTimestamp.Time,
		}
		w.byHand = !w.byCoordinator && !strings.HasPrefix(event.UserAgent, "hostlease-coordinator/")
		team := strings.HasPrefix(ref.Namespace, "team-") && strings.HasSuffix(ref.Namespace, namespace)
		ours := ref.Namespace == namespace || team || w.kind == Node && strings.HasSuffix(ref.Name, namespace)
		refused := status != nil && status.Code >= http.StatusBadRequest && status.Code < http.StatusInternalServerError
		if !ours || refused || strings.Contains(event.RequestURI, "dryRun=") {
			continue
		}
		if status != nil && status.Code < http.StatusMultipleChoices && event.ResponseObject != nil {
			if err := json.Unmarshal(event.ResponseObject.Raw, &w.answer); err != nil {
				return nil, fmt.Errorf("read audit event %s: %w", event.AuditID, err)
			}
		}
		writes = append(writes, w)
	}
	slices.SortFunc(writes, func(a, b write) int { return a.received.Compare(b.received) })
	return writes, lines.Err()
}

func (a *answer) isStatus() bool { return a.Kind == "Status" }

func (a *answer) uid() types.UID {
	if a.isStatus() {
		return a.Details.UID
	}
	return a.Metadata.UID
}

// ends says that the write removed its object.
func (w write) ends() bool {
	m := w.answer.Metadata
	return w.answer.isStatus() || len(m.Finalizers) == 0 && (w.deletes || m.DeletionTimestamp != nil)
}

func (w write) revision() int {
	revision, _ := strconv.Atoi(w.answer.Metadata.ResourceVersion) // etcd's revisions are numbers
	return revision
}

func (w write) version() Version {
	a := w.answer
	v := Version{Since: w.received, Until: w.answered, Deleting: a.Metadata.DeletionTimestamp != nil}
	switch w.kind {
	case Host:
		var status v1alpha1.HostStatus
		_ = json.Unmarshal(a.Status, &status) // a new Host has none
		v.Request, v.Phase, v.Power = a.Spec.Request, status.Phase, status.Power
		v.Guarded = guarded(a.Spec.HostSpec)
		if d := a.Spec.Deletion; d != nil && d.HostUID == a.Metadata.UID {
			v.Deletion = d.Mode
		}
		for _, attempt := range ptr.Deref(a.Spec.Fencing, v1alpha1.Fencing{}).Open {
			if attempt.Action != v1alpha1.ActionPowerOn {
				v.Attempts += attempt.ID + " "
			}
		}
		if b := a.Spec.Binding; b != nil {
			v.Host, v.Binding, v.Stage, v.MachineID = a.Metadata.Name, BindingID(b.ID), b.Stage, b.Machine.ID
			v.Team = b.Machine.Namespace
		}
	case Machine:
		notes := a.Metadata.Annotations
		v.Host, v.Binding, v.MachineID = notes[v1alpha1.HostAnnotation], BindingID(notes[v1alpha1.BindingAnnotation]), notes[v1alpha1.MachineIDAnnotation]
		for _, owner := range a.Metadata.OwnerReferences {
			if owner.Kind == "Machine" {
				v.Owner = owner.UID
			}
		}
	case Owner, Node:
		v.Host, v.Binding = bindingOf(a.Spec.ProviderID)
		v.OutOfService = slices.ContainsFunc(a.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
	}
	return v
}

func guarded(s v1alpha1.HostSpec) string {
	text, _ := json.Marshal(v1alpha1.HostSpec{ // it was read from JSON
		EnrollmentID: s.EnrollmentID, JournalID: s.JournalID, Binding: s.Binding, Fencing: s.Fencing,
		Remediation: s.Remediation, LastKnown: s.LastKnown, Deletion: s.Deletion, Revision: s.Revision,
	})
	return string(text)
}
