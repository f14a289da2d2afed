// Package overview sums a fleet up by what needs a person.
//
// It goes by the objects' conditions, and knows only which are harmless. So a
// reason that a later coordinator adds is shown, with that coordinator's remedy.
package overview

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// CoordinatorState says whether anything keeps the statuses current.
type CoordinatorState string

// The states.
const (
	Running    CoordinatorState = "Running"
	NotRunning CoordinatorState = "NotRunning"
	Unknown    CoordinatorState = "Unknown"
)

// Kind is an object's.
type Kind string

// The kinds.
const (
	Host             Kind = "Host"
	Machine          Kind = "Machine"
	HostleaseMachine Kind = "HostleaseMachine"
	HostGrant        Kind = "HostGrant"
)

// Fleet is what was read of one namespace.
type Fleet struct {
	Namespace   string
	Now         time.Time
	Coordinator CoordinatorState
	Hosts       []v1alpha1.Host
	Others      []Object
	// Unread says why objects are missing.
	Unread []string
}

// Object is anything with conditions.
type Object struct {
	Kind Kind
	metav1.ObjectMeta
	Conditions []metav1.Condition
}

// Report is what 'status -o json' prints. All its text is safe on a terminal.
type Report struct {
	Namespace     string           `json:"namespace"`
	Coordinator   CoordinatorState `json:"coordinator"`
	Hosts         int              `json:"hosts"`
	Phases        map[string]int   `json:"phases"`
	AgentVersions map[string]int   `json:"agentVersions"`
	// UnderWay counts, by reason, the work that should end by itself.
	UnderWay map[string]int `json:"underWay"`
	Causes   []*Cause       `json:"causes"`
	Unread   []string       `json:"unread"`
}

// Cause is why some objects need a person.
type Cause struct {
	causeKey
	// Objects start with the one that has waited longest.
	Objects []Affected `json:"objects"`
}

type causeKey struct {
	Kind      Kind                   `json:"kind"`
	Condition v1alpha1.ConditionType `json:"condition"`
	Reason    v1alpha1.Reason        `json:"reason"`
}

// Affected is one object of a Cause.
type Affected struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Message has the remedy.
	Message string `json:"message"`
	since   time.Time
}

// Of returns the fleet's Report. Each message passes through reword.
func Of(f Fleet, reword func(string) string) *Report {
	r := &Report{
		Namespace: f.Namespace, Coordinator: f.Coordinator, Hosts: len(f.Hosts),
		Phases: map[string]int{}, AgentVersions: map[string]int{}, UnderWay: map[string]int{}, Causes: []*Cause{}, Unread: []string{},
	}
	for _, why := range f.Unread {
		r.Unread = append(r.Unread, lease.Printable(why))
	}
	hosts := map[string]*v1alpha1.Host{}
	for i := range f.Hosts {
		h := &f.Hosts[i]
		hosts[h.Name] = h
		r.Phases[cmp.Or(lease.Printable(string(h.Status.Phase)), "Unknown")]++
		if v := agentVersion(h); v != "" {
			r.AgentVersions[v]++
		}
	}
	t := tally{Report: r, now: f.Now, reword: reword, causes: map[causeKey]*Cause{}}
	newest := newestVersion(r.AgentVersions)
	for _, h := range hosts {
		t.add(Object{Host, h.ObjectMeta, hostConditions(h, f.Now, newest)})
	}
	for _, o := range f.Others {
		if o.Kind != HostGrant {
			o.Conditions = machineConditions(o, hosts[o.Annotations[v1alpha1.HostAnnotation]])
		}
		t.add(o)
	}
	r.sort()
	return r
}

// tally fills a Report.
type tally struct {
	*Report
	now    time.Time
	reword func(string) string
	causes map[causeKey]*Cause
}

func (t tally) add(o Object) {
	for _, c := range troubles(o.Conditions) {
		key := causeKey{o.Kind, v1alpha1.ConditionType(lease.Printable(c.Type)), v1alpha1.Reason(lease.Printable(c.Reason))}
		if limit, isWork := patience[key.Reason]; isWork && t.now.Sub(c.LastTransitionTime.Time) < limit {
			t.UnderWay[string(key.Reason)]++
			continue
		}
		cause := t.causes[key]
		if cause == nil {
			cause = &Cause{causeKey: key}
			t.causes[key], t.Causes = cause, append(t.Causes, cause)
		}
		cause.Objects = append(cause.Objects, Affected{o.Namespace, o.Name, t.reword(lease.PrintableLines(c.Message)), c.LastTransitionTime.Time})
	}
}

func (r *Report) sort() {
	for _, c := range r.Causes {
		slices.SortFunc(c.Objects, func(a, b Affected) int {
			return cmp.Or(a.since.Compare(b.since), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
		})
	}
	slices.SortFunc(r.Causes, func(a, b *Cause) int {
		return cmp.Or(cmp.Compare(urgency(a.Condition), urgency(b.Condition)), cmp.Compare(len(b.Objects), len(a.Objects)),
			cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Condition, b.Condition), cmp.Compare(a.Reason, b.Reason))
	})
}
