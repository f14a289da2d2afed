package main

import (
	"os"
	"time"

	"github.com/prometheus/procfs"

	"github.com/hostlease/hostlease/lab/internal/lab"
)

// coordinatorProgram is the name as the kernel shortens it.
const coordinatorProgram = "hostlease-coord"

// cpuTimes is the processor time of the lab's programs and their children, by program.
type cpuTimes map[string]time.Duration

// add counts what each program uses during work.
func (c cpuTimes) add(l *lab.Lab, work func()) {
	before := readCPU(l)
	work()
	for program, after := range readCPU(l) {
		c[program] += after - before[program]
	}
}

func readCPU(l *lab.Lab) cpuTimes {
	const tick = 10 * time.Millisecond
	all, err := procfs.AllProcs()
	l.Must(err)
	times := cpuTimes{}
	for _, proc := range all {
		// An error means that the process has ended.
		if s, err := proc.Stat(); err == nil && (s.PID == os.Getpid() || s.PPID == os.Getpid()) {
			times[s.Comm] += time.Duration(int(s.UTime+s.STime)+s.CUTime+s.CSTime) * tick
		}
	}
	return times
}
