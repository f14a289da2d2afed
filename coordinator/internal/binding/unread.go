package binding

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/lenient"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// Unread is what could not be read of an object's spec. It is zero if all could.
type Unread struct {
	kind, namespace, name, problem string
	// Mistyped says that any field may be missing, and not only a time or a number.
	Mistyped bool
}

// UnreadOf takes the object's kind with its API group.
func UnreadOf(kind string, o metav1.Object) Unread {
	r := lenient.ReportOf(o)
	if r.Problem == "" {
		return Unread{}
	}
	return Unread{kind, o.GetNamespace(), o.GetName(), r.Problem, r.Mistyped}
}

// Or returns the graver of the two.
func (u Unread) Or(other Unread) Unread {
	if other.Mistyped && !u.Mistyped {
		return other
	}
	return cmp.Or(u, other)
}

// Condition is nil if all was read.
func (u Unread) Condition() *Condition {
	if u == (Unread{}) {
		return nil
	}
	kind, _, _ := strings.Cut(u.kind, ".")
	return &Condition{Type: v1alpha1.Unreadable, True: true, Reason: v1alpha1.ReasonUnreadable, Message: fmt.Sprintf(
		"%s %s is left alone, because %s. Mend it with 'kubectl -n %s edit %s %s'", kind, u.name, u.problem, u.namespace, strings.ToLower(u.kind), u.name)}
}

var hostGroupKind = "Host." + v1alpha1.GroupVersion.Group

func (f *HostFacts) HostUnread() Unread {
	if f.Host == nil || len(f.Host.Annotations) == 0 { // the report is one of them
		return Unread{}
	}
	return UnreadOf(hostGroupKind, f.Host)
}
