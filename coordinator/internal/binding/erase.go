package binding

import "github.com/hostlease/hostlease/coordinator/api/v1alpha1"

// OrderedErase returns the ID of the 'host retire --erase' that stands on the Host, or "".
func (f *HostFacts) OrderedErase() string {
	if f.DeletionMode() != v1alpha1.DeletionRetire {
		return ""
	}
	return f.Host.Spec.Deletion.EraseID
}
