package lab

import (
	"fmt"
	"strings"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/proxy"
)

// MachineWrite selects the writes to the object that holds a Machine's
// binding, under either Machine API.
var MachineWrite = proxy.ObjectWrites(proxy.Machines, proxy.HostleaseMachines)

// The coordinator's writes that make and end a binding, for a proxy's faults.
// The first call that each selects is the write named; later ones may repeat
// its content.
var (
	ReserveWrite    = stageWrite(v1alpha1.StageReserved)
	CommitWrite     = MachineWrite.Containing(v1alpha1.BindingAnnotation)
	BindWrite       = stageWrite(v1alpha1.StageBound)
	ProviderIDWrite = MachineWrite.Containing("hostlease://")
	ReleaseWrite    = stageWrite(v1alpha1.StageReleasing)
)

func stageWrite(stage v1alpha1.Stage) proxy.Match {
	return proxy.ObjectWrites(proxy.Hosts).Containing(fmt.Sprintf(`"stage":%q`, stage))
}

// OrderWrite selects what the coordinator puts in the inbox of one of the lab's
// hosts. It needs the option ProxyEtcd.
func (l *Lab) OrderWrite(c proxy.Call) bool {
	for part := range strings.SplitSeq(c.Name, "/") {
		if l.Host(part) != nil {
			return c.Resource == proxy.Etcd && c.Verb == proxy.Put && strings.Contains(c.Name, "/inbox/")
		}
	}
	return false
}

// WaitSprung waits until a proxy's fault has struck.
func (l *Lab) WaitSprung(trap interface{ Sprung() bool }) {
	l.t.Helper()
	l.Wait("the coordinator to make the call that a fault waits for", trap.Sprung)
}
