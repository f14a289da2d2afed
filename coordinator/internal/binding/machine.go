package binding

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// Machine is what any Machine API's Machine comes down to.
type Machine struct {
	// Ref has no ID until the step InitializeMachine.
	Ref                MachineRef
	Created, DeletedAt time.Time
	// Host and BindingID are the commit. The Host is in the coordinator's namespace.
	Host, BindingID   string
	ProviderID        string
	KubernetesVersion string
	// Adopted is set if the Machine was made for a Node that was running.
	Adopted *v1alpha1.AdoptedNode
	Pool    Pool

	// Owner and Cluster are set under Cluster API: the Machine that users
	// know, and the cluster that gets its Node.
	Owner, Cluster string

	// PoolCRDs name the definitions of its owners, whose deletion takes it along.
	PoolCRDs []string

	Origin Origin
	// ClusterUnknown says that its Cluster is missing or not up, as in the middle
	// of a restore. Not to see its Node then says nothing of the kubelet.
	ClusterUnknown bool

	// Finalized says that it has our finalizer.
	Finalized, Deleting, Paused bool
	// OwnerDeleting says that Cluster API is deleting the Owner. It runs hooks and the
	// drain itself before Deleting follows. OwnerSkipsDrain says that it was told to skip the drain.
	OwnerDeleting, OwnerSkipsDrain bool
	// DeletedAlone says that it is a HostleaseMachine that was deleted while its Owner lives. It is not Deleting.
	DeletedAlone bool
	// OwnerFinalized says that Cluster API's core has its finalizer on the Owner.
	// Guarded says that a hook of ours keeps core from the Node.
	OwnerFinalized, Guarded bool
	// Failure is final.
	Failure *Condition
	// Invalid says what is wrong with the Machine's spec.
	Invalid string
	// Unread is what could not be read of it, its Owner or its Cluster.
	Unread Unread
	// Misplaced says why another provider would act on the Machine too.
	Misplaced string
	Requirements
	// Secret names the bootstrap data, and Bootstrap is what it holds.
	Secret    string
	Bootstrap Bootstrap
	// HasAddresses says that the host's addresses are in the Machine's status.
	HasAddresses bool
	// Hostname is among them.
	Hostname string

	// LinkedNode is the Node that the Machine API has linked to it, if any. Only its name is sure to be set.
	LinkedNode                       *corev1.ObjectReference
	SkipDrain                        bool
	Drain                            DrainPolicy
	PreDrainHooks, PreTerminateHooks []string
	// HasHooks says that it has such a hook whose owner may need the host running.
	HasHooks bool
	// Unhealthy says that OpenShift's health check has annotated it for a power cycle.
	Unhealthy    bool
	HealthChecks HealthChecks

	// Object is for the adapter that made this. Decisions never look at it.
	Object runtime.Object
}

// Requirements say what host a Machine wants.
type Requirements struct {
	Selector labels.Selector
	Minimum  Hardware
	// SpreadBy is a label of Hosts, or "".
	SpreadBy string
	// Image is nil for a Machine that is provisioned in place.
	Image     *Image
	HostReuse bool
}

// Origin says whether a Machine's object is the one that was initialized.
type Origin uint8

// The origins.
const (
	Native Origin = iota
	// Restored is from a backup or a move, and is yet to be initialized again.
	Restored
	// Reinitialized was Restored, and its owners may still be coming back.
	Reinitialized
	// RestoredOrphan names an owner by a UID from before the backup, so the
	// garbage collector deletes it. Nobody means its host to be cleaned.
	RestoredOrphan
)

// Is says that ref names this Machine. One with another ID only shares the name.
func (m *Machine) Is(ref MachineRef) bool { return m.Ref == ref }

// Provisioned says that the Machine has its binding's providerID.
func (m *Machine) Provisioned() bool {
	return m.Host != "" && m.ProviderID == ProviderID(m.Host, m.BindingID, m.Adopted)
}

// MayHaveOrdered says that a host may have been ordered to provision it. No write
// records that, but no such order is sent before the Machine has its addresses.
func (m *Machine) MayHaveOrdered() bool { return m.HasAddresses }

// Known names the Machine that users know.
func (m *Machine) Known() Key {
	if m.Owner == "" {
		return m.Ref.Key
	}
	return Key{"Machine.cluster.x-k8s.io", types.NamespacedName{Namespace: m.Ref.Namespace, Name: m.Owner}}
}

// Identity is what ties a Machine to Hostlease, and to its host.
type Identity struct {
	// ID is empty if the Machine is to get a new one. The others are set only if an edit took them.
	ID, Host, BindingID string
	Adopted             *v1alpha1.AdoptedNode
}

// Bootstrap is a Machine's bootstrap data, or why there is none.
type Bootstrap struct {
	Format lease.Format
	Data   []byte
	// Missing can be mended. Invalid fails the Machine.
	Missing, Invalid string
}

// Image is the disk image that a Machine asks for.
type Image struct {
	lease.Image
	// Bytes is its unpacked size, or 0 if the Machine does not give one.
	Bytes int64
}

// UnreadableBy says that the agent behind a claim, which may be nil, has not offered to fetch the image's checksum file.
func (i *Image) UnreadableBy(c *lease.Claim) bool {
	return i != nil && lease.IsChecksumURL(i.Checksum) && (c == nil || !c.ChecksumURLs)
}

// MachineStatus is what an adapter shows on a Machine, in its own API's terms.
type MachineStatus struct {
	Now time.Time
	// Failure is set once the Machine has failed.
	Failure *Condition
	// Hostname and IPs are the host's addresses. Without a Hostname, the ones
	// that the Machine has stay.
	Hostname   string
	IPs        []string
	HostLabels map[string]string
	// Node is the one that has the Machine's providerID, if any.
	Node *Node
	// Reinstalling says that the host installs an image, and has not hung.
	Reinstalling bool
	// Drained says that the Node has been drained, or needed no drain.
	Drained bool
	// Conditions replace the Machine's conditions of our types.
	Conditions []Condition
	// KeepAgentCondition keeps a brief absence from showing.
	KeepAgentCondition bool
}

// Outdated lists the types of our conditions that the Machine must no longer have.
func (s MachineStatus) Outdated() []v1alpha1.ConditionType {
	return slices.DeleteFunc([]v1alpha1.ConditionType{v1alpha1.Provisioned, v1alpha1.Released, v1alpha1.AgentConnected, v1alpha1.Remediated, v1alpha1.NodeLinked, v1alpha1.SpecValid, v1alpha1.Unreadable, v1alpha1.HostReachable}, func(t v1alpha1.ConditionType) bool {
		return t == v1alpha1.AgentConnected && s.KeepAgentCondition || slices.ContainsFunc(s.Conditions, func(c Condition) bool { return c.Type == t })
	})
}
