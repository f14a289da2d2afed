package lab

import "github.com/prometheus/procfs"

// ResidentBytes is the running program's resident memory, shared pages included.
func (d *Daemon) ResidentBytes() uint64 {
	d.lab.t.Helper()
	proc, err := procfs.NewProc(d.current.Load().PID())
	d.lab.Must(err)
	status, err := proc.NewStatus()
	d.lab.Must(err)
	return status.VmRSS
}
