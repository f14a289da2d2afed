package journal

// The phases of a retiring host. Each is a job of its own.
const (
	EraseDisks  Phase = "eraseDisks"
	EraseSystem Phase = "eraseSystem" // it holds for the job's boot, and for the agent that took the order
)

// Erasing reports whether the host is carrying out an order to erase.
func (p Phase) Erasing() bool { return p == EraseDisks || p == EraseSystem }
