package lab

import "github.com/prometheus/procfs"

// ResidentBytes is the running program's resident memory, shared pages included.
func (d *Daemon) ResidentBytes() uint64 { return d.status().VmRSS }

// PeakResidentBytes is the most that ResidentBytes has been since the program started.
func (d *Daemon) PeakResidentBytes() uint64 { return d.status().VmHWM }

func (d *Daemon) status() procfs.ProcStatus {
	d.lab.t.Helper()
	proc, err := procfs.NewProc(d.current.Load().PID())
	d.lab.Must(err)
	status, err := proc.NewStatus()
	d.lab.Must(err)
	return status
}
