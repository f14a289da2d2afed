package binding

import (
	"fmt"
	"strings"
)

// These are the commands that conditions offer as ways out.

func (f *HostFacts) HostCommand(verb string) string {
	return fmt.Sprintf("'hostlease-coordinator host %s %s --namespace %s'", verb, f.Key.Name, f.Key.Namespace)
}

// ForceCommand also gives up an erase, or the command would be refused.
func (f *HostFacts) ForceCommand() string {
	flags := "--force"
	if f.OrderedErase() != "" {
		flags += " --abandon-erase"
	}
	return fmt.Sprintf("'hostlease-coordinator host retire %s %s --namespace %s'", f.Key.Name, flags, f.Key.Namespace)
}

func (f *HostFacts) KeepDataCommand() string {
	return fmt.Sprintf("'hostlease-coordinator host clean %s --keep-data --namespace %s'", f.Key.Name, f.Key.Namespace)
}

func (f *HostFacts) AdoptCommand() string {
	return fmt.Sprintf("'hostlease-coordinator adopt %s --namespace %s'", f.Key.Name, f.Key.Namespace)
}

func (f *HostFacts) EnableCommand(host, specField string) string {
	return fmt.Sprintf(`'kubectl -n %s patch hosts.hostlease.io %s --type merge -p "{\"spec\":{\"%s\":true}}"'`, f.Key.Namespace, host, specField)
}

// Command is kubectl's for the object.
func (k Key) Command(verb string) string {
	return fmt.Sprintf("'kubectl -n %s %s %s %s'", k.Namespace, verb, strings.ToLower(string(k.Kind)), k.Name)
}

func (m *Machine) DeleteCommand() string { return m.Known().Command("delete") }

func (n *Node) Command(verb string) string {
	command := fmt.Sprintf("'kubectl %s node %s'", verb, n.Name)
	if n.Cluster != "" {
		command += " in Cluster " + n.Cluster
	}
	return command
}
