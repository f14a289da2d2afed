package binding

import (
	"fmt"
	"strings"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// These are the commands that conditions offer as ways out.

func (f Facts) hostCommand(verb string) string {
	return fmt.Sprintf("'hostlease-coordinator host %s %s --namespace %s'", verb, f.HostName, f.Namespace)
}

func (f Facts) deleteHostCommand() string {
	return fmt.Sprintf("'kubectl -n %s delete hosts.hostlease.io %s'", f.Namespace, f.HostName)
}

func (f Facts) machineCommand(verb string, m v1alpha1.MachineReference) string {
	return fmt.Sprintf("'kubectl -n %s %s %s %s'", f.Namespace, verb, strings.ToLower(string(m.Kind)), m.Name)
}
