package fleet

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/chaos/history"
)

// Note adds to the history. Any goroutine may call it.
func (f *Fleet) Note(event history.Event, target, detail string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notes = append(f.notes, history.Note{At: time.Now().UTC(), Event: event, Target: target, Detail: detail})
}

// Census has each host's witness look at it.
func (f *Fleet) Census() {
	for _, s := range f.Servers {
		s.Run(history.Census)
	}
}

// History gathers all that has happened, and writes it to history.json in the
// lab's folder, which a failed test keeps.
func (f *Fleet) History() *history.History {
	f.T.Helper()
	h := &history.History{Notes: f.notes, Grants: f.grants}
	for _, s := range f.Servers {
		if s.Role == fencer {
			h.Fencers = append(h.Fencers, s.Name)
		}
		entries, err := history.ReadLedger(s.Name, s.witness)
		f.Must(err)
		h.Ledger = append(h.Ledger, entries...)
	}
	slices.SortStableFunc(h.Ledger, func(a, b history.Entry) int { return a.At.Compare(b.At) })

	remaining := sets.New[types.UID]()
	for _, o := range f.list(&v1alpha1.HostList{}, &corev1.NodeList{}, &machinev1.MachineList{}, &clusterv1.MachineList{}, &infrav1.HostleaseMachineList{}) {
		remaining.Insert(o.GetUID())
	}
	log, err := os.Open(f.Cluster.AuditLog())
	f.Must(err)
	defer log.Close()
	f.Must(h.ReadAudit(log, f.Namespace, remaining))

	text, err := json.MarshalIndent(h, "", " ")
	f.Must(err)
	f.Must(os.WriteFile(filepath.Join(f.Dir, "history.json"), text, 0o644))
	return h
}
