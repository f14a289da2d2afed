package lease

import "time"

// EraseOrder has a retiring host erase its wipeDisks.
type EraseOrder struct {
	OneShot
	// System has it erase its system disks instead, and power off. That takes
	// an order of its own, since the first may outlast the operator's wish.
	System bool `json:"system,omitempty"`
}

// Verb is Erase.
func (EraseOrder) Verb() Verb { return Erase }

// EraseMethod is how a disk was erased.
type EraseMethod string

// The methods. All but Overwrite are the drive's own.
const (
	NVMeCryptoFormat   EraseMethod = "NVMeCryptoFormat"
	NVMeCryptoSanitize EraseMethod = "NVMeCryptoSanitize"
	NVMeBlockSanitize  EraseMethod = "NVMeBlockSanitize"
	NVMeFormat         EraseMethod = "NVMeFormat"
	Overwrite          EraseMethod = "Overwrite"
)

// ErasedDisk is a secure erase that was verified.
type ErasedDisk struct {
	Name     string        `json:"name"`
	Method   EraseMethod   `json:"method"`
	Finished time.Time     `json:"finished"`
	Duration time.Duration `json:"nanoseconds"`
}

// Erasure is what an agent says of secure erases.
type Erasure struct {
	// SystemDisks are those that the config names.
	SystemDisks []string `json:"systemDisks,omitempty"`
	// Secure says that clean.erase is secure.
	Secure bool `json:"secure,omitempty"`
	// Running says that clean.wipeDisks are being erased.
	Running bool `json:"running,omitempty"`
	// Disks are from the last cleaning or EraseOrder.
	Disks []ErasedDisk `json:"disks,omitempty"`
}
