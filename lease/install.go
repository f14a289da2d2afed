package lease

import (
	"cmp"
	"crypto/sha256"
	"time"
)

// TicketVersion is the format of a Ticket.
const TicketVersion = 1

// Ticket is all that a boot medium knows. Its secret serves one key, for one
// installation of one Host, until it expires.
type Ticket struct {
	Version      int       `json:"version"`
	Host         string    `json:"host"`
	Installation RequestID `json:"installation"`
	Serial       string    `json:"serial"`
	Network      Network   `json:"network,omitzero"`
	Expires      time.Time `json:"expires"`
	// URLs are the gate's, and Pin is the SHA-256 of its CA's public key.
	URLs   []string          `json:"urls"`
	Pin    [sha256.Size]byte `json:"pin"`
	Secret []byte            `json:"secret"`
}

// Network is how an empty server reaches the gate. Its zero value is DHCP on every card.
type Network struct {
	// MACs name one card, or the members of a bond.
	MACs     []string `json:"macs,omitempty"`
	BondMode string   `json:"bondMode,omitempty"`
	VLAN     int32    `json:"vlan,omitempty"`
	MTU      int32    `json:"mtu,omitempty"`
	// Address has a prefix length. Without one, DHCP is asked.
	Address string   `json:"address,omitempty"`
	Gateway string   `json:"gateway,omitempty"`
	DNS     []string `json:"dns,omitempty"`
}

// DiskHint must match exactly one disk, in all that it gives.
type DiskHint struct {
	DeviceName   string `json:"deviceName,omitempty"`
	SerialNumber string `json:"serialNumber,omitempty"`
	WWN          string `json:"wwn,omitempty"`
	Model        string `json:"model,omitempty"`
	MinBytes     int64  `json:"minBytes,omitempty"`
	Rotational   *bool  `json:"rotational,omitempty"`
}

// InstallOrder has a fencer boot another host once from a medium with the ticket.
// The attempt runs until an EjectOrder, a failure or the ticket's expiry.
type InstallOrder struct {
	Request RequestID `json:"request"`
	Target  string    `json:"target"`
	// Ticket reaches etcd only sealed. The BMC must show its serial number.
	Ticket Ticket `json:"-"`
}

// Verb is FenceInstall.
func (InstallOrder) Verb() Verb                    { return FenceInstall }
func (o InstallOrder) ids() (BindingID, RequestID) { return "", o.Request }
func (o InstallOrder) validate() error             { return EjectOrder{o.Request, o.Target}.validate() }

// EjectOrder ends an InstallOrder, whichever process or fencer had that. Done
// means that the BMC has no medium of Hostlease's, and its boot order is as it was.
type EjectOrder struct {
	Request RequestID `json:"request"`
	Target  string    `json:"target"`
}

// Verb is FenceEject.
func (EjectOrder) Verb() Verb                    { return FenceEject }
func (o EjectOrder) ids() (BindingID, RequestID) { return "", o.Request }

func (o EjectOrder) validate() error {
	return cmp.Or(required(o.Request, "request"), required(o.Target, "target"))
}

// InstallStep is how far an installation has come.
type InstallStep string

// A fencer reports these in [Target.Step].
const (
	InstallBuilding  InstallStep = "BuildingMedium"
	InstallInserting InstallStep = "InsertingMedium"
	InstallBooting   InstallStep = "Booting"
)

// The booted server tells the gate of these, in this order.
const (
	// InstallDownloading spends the ticket on the key, and is answered with the job.
	InstallDownloading InstallStep = "Downloading"
	// InstallWriting asks for leave to write, which only one key ever gets.
	InstallWriting InstallStep = "Writing"
	// InstallRebooting says that the disk is written and read back.
	InstallRebooting InstallStep = "Rebooting"
)

// InstallRequest is a booted medium's call at the gate. It may be repeated.
type InstallRequest struct {
	Step InstallStep `json:"step"`
	// Problem ends the installation, at that step.
	Problem string `json:"problem,omitempty"`
	// CSR, in DER, is of the new system's key, and Journal is that system's.
	CSR     []byte       `json:"csr"`
	Journal JournalID    `json:"journal"`
	Server  Introduction `json:"server,omitzero"`
	// Disks are all that the server has, and Disk is the one that was chosen.
	Disks []Disk `json:"disks,omitempty"`
	Disk  string `json:"disk,omitempty"`
	// EraseSeconds is the server's estimate of how long it erases that disk.
	EraseSeconds int64 `json:"eraseSeconds,omitempty"`
}

// InstallJob answers each InstallRequest that is not refused.
type InstallJob struct {
	// Now sets a clock that nothing else has set.
	Now time.Time `json:"now"`
	// Image, Format and EraseDisks, which are serial numbers or WWNs, answer InstallDownloading alone.
	Image      Image    `json:"image"`
	Format     Format   `json:"format"`
	EraseDisks []string `json:"eraseDisks,omitempty"`
	SystemDisk DiskHint `json:"systemDisk"`
	// WipeDisks, KeptFor and LastTenant pass from a rescued host to its new config and journal.
	WipeDisks  []string `json:"wipeDisks,omitempty"`
	KeptFor    Pool     `json:"keptFor,omitempty"`
	LastTenant *Tenant  `json:"lastTenant,omitempty"`
	// SecureErase says that the old config had clean.erase: secure.
	SecureErase bool `json:"secureErase,omitempty"`
	// CA and Certificate are in PEM. The certificate counts from the leave to write.
	CA          []byte   `json:"ca"`
	Certificate []byte   `json:"certificate"`
	URLs        []string `json:"urls"`
}
