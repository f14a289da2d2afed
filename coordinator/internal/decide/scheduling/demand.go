package scheduling

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// The reasons for which a host does not fit a Machine.
const (
	fits              v1alpha1.Reason = ""
	selectorMismatch  v1alpha1.Reason = "SelectorMismatch"
	belowMinimum      v1alpha1.Reason = "BelowMinimum"
	formatUnsupported v1alpha1.Reason = "FormatUnsupported"
	keptForAnother    v1alpha1.Reason = "KeptForAnotherPool"
	holdsBMCPasswords v1alpha1.Reason = "HoldsBMCPasswords"
	tooOldForTeams    v1alpha1.Reason = "AgentTooOldForTeams"
	needsReinstall    v1alpha1.Reason = "NeedsReinstall"
	imageOnly         v1alpha1.Reason = "ImageOnly"
	noImageDisk       v1alpha1.Reason = "NoImageDisk"
	imageDiskUnusable v1alpha1.Reason = "ImageDiskUnusable"
	diskTooSmall      v1alpha1.Reason = "DiskTooSmall"
	memoryTooSmall    v1alpha1.Reason = "MemoryTooSmall"
	agentTooOld       v1alpha1.Reason = "AgentTooOldForChecksumURL"
)

// remedies are for the reasons that an available Host does not show.
var remedies = map[v1alpha1.Reason]string{
	needsReinstall:    "A host that has served another namespace needs a Machine with an image, or inPlaceReuse in the HostGrants of both",
	holdsBMCPasswords: "A fencer, or a host whose config has a BMC's password, goes to no team",
	tooOldForTeams:    "A host goes to a team only once its agent is upgraded",
}

// demand is what some Machines ask of a host, and how the hosts meet it.
type demand struct {
	demandKey
	selector labels.Selector
	grants   binding.Grants
	// tally counts all hosts by their verdict. It is nil until a Machine has to wait.
	tally map[v1alpha1.Reason]int
}

type demandKey struct {
	namespace, selectorText string
	minimum                 binding.Hardware
	format                  lease.Format
	image, checksumURL      bool
	imageBytes              int64
	// pool is set only if a host is kept for it.
	pool binding.Pool
}

func (s *Scheduler) demandOf(m *binding.Machine) *demand {
	key := demandKey{namespace: m.Ref.Namespace, selectorText: m.Selector.String(), minimum: m.Minimum, format: m.Bootstrap.Format}
	if m.Image != nil {
		key.image, key.imageBytes, key.checksumURL = true, m.Image.Bytes, lease.IsChecksumURL(m.Image.Checksum)
	}
	if s.kept[m.Pool] != nil {
		key.pool = m.Pool
	}
	if s.demands[key] == nil {
		s.demands[key] = &demand{demandKey: key, selector: m.Selector, grants: s.grants}
	}
	return s.demands[key]
}

// startTally looks at every host once. From then on the Scheduler keeps the tally current.
func (s *Scheduler) startTally(d *demand) {
	if d.tally != nil {
		return
	}
	d.tally = map[v1alpha1.Reason]int{}
	for _, o := range s.candidates {
		d.tally[d.verdict(o)]++
	}
}

// verdict names first what no wait would mend.
func (d *demand) verdict(o *candidate) v1alpha1.Reason {
	if why := cmp.Or(d.unwanted(o), o.unavailable); why != fits {
		return why
	}
	return d.unable(o)
}

// takes is for a host that is free, or may become so.
func (d *demand) takes(o *candidate) bool { return d.unwanted(o) == fits && d.unable(o) == fits }

func (d *demand) unwanted(o *candidate) v1alpha1.Reason {
	switch {
	case !d.selector.Matches(labels.Set(o.host.Labels)):
		return selectorMismatch
	case !o.hardware.Meets(d.minimum):
		return belowMinimum
	case !d.grants.Offered(d.namespace, o.host):
		return v1alpha1.ReasonNotGranted
	}
	return fits
}

func (d *demand) unable(o *candidate) v1alpha1.Reason {
	team := d.namespace != o.host.Namespace
	switch {
	case o.keptFor != (binding.Pool{}) && o.keptFor != d.pool:
		return keptForAnother
	case o.readiness == returning: // it makes no claim yet
	case team && (o.host.Spec.Fencer || o.claim.HoldsBMCPasswords):
		return holdsBMCPasswords
	case team && !o.claim.RecordsTenant:
		return tooOldForTeams
	case !d.image && o.claim.ImageOnly:
		return imageOnly
	case !d.image && d.handsOver(o) && (!d.grants.InPlace(d.namespace, o.host) || !d.grants.InPlace(o.lastTenant, o.host)):
		return needsReinstall
	case d.image && imageMisfit(d.imageBytes, o.claim) != fits:
		return imageMisfit(d.imageBytes, o.claim)
	case d.checksumURL && !o.claim.ChecksumURLs:
		return agentTooOld
	case !slices.Contains(o.claim.Formats, d.format):
		return formatUnsupported
	}
	return fits
}

// handsOver says that the host would pass from one namespace to another.
func (d *demand) handsOver(o *candidate) bool {
	return o.lastTenant != "" && o.lastTenant != d.namespace
}

func imageMisfit(bytes int64, c *lease.Claim) v1alpha1.Reason {
	switch {
	case c.NoImage != "":
		return imageDiskUnusable
	case c.Room == lease.Room{}:
		return noImageDisk
	case c.Room.DiskBytes < bytes:
		return diskTooSmall
	case c.Room.MemoryBytes < bytes:
		return memoryTooSmall
	}
	return fits
}
