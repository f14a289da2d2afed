package e2e

import (
	"strings"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/hostlease/hostlease/lab/internal/lab"
)

// Go reads 10,000 levels of JSON. The object has fewer, but not so a list that holds it.
func TestDeepMachineHarmsOnlyItself(t *testing.T) {
	const levels = 10000 - 4
	l := lab.Start(t)
	deep := l.CreateMachine("deep")
	// No merge patch, which takes the API server the square of the depth.
	lab.Edit(l, deep.Name, func(m *machinev1.Machine) {
		value := m.Spec.ProviderSpec.Value
		value.Raw = append([]byte(`{"x":`+strings.Repeat("[", levels)+strings.Repeat("]", levels)+","), value.Raw[1:]...)
	})

	l.Coordinator.Replace()
	waitUnreadable(t, l, deep, "spec.providerSpec.value")
	h := l.AddHost("h")
	l.WaitProvisioned(l.CreateMachine("good"), h)

	mustPatch(t, l, "machines.machine.openshift.io", deep.Name, `{"spec":{"providerSpec":{"value":{"x":null}}}}`)
	waitReadable(l, deep)
}
