package reinstall

import (
	"errors"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
)

// FromMedium returns the disk at node as the target of a program that a boot medium
// has started, and that erases the others too. After Stage and Seed, it takes WriteNow in the place of Reboot.
func FromMedium(root, node string, others ...string) Target {
	t := For(&config.Config{Root: root, Image: config.Image{Disk: node, WipeDisks: others}})
	t.fromMedium = true
	return t
}

// WriteNow erases the disks, writes the staged image, reads it back and has the firmware boot it.
// Only a stall ends it early. The caller must then restart the server, since the write may go on.
func (t Target) WriteNow() error {
	if !t.fromMedium {
		return errors.New("a system runs from the disk")
	}
	p, err := readPlan(t.staged(planFile))
	if err != nil {
		return err
	}
	p.eraseFirst = true
	progress, done := make(heartbeat, 1), make(chan error, 1)
	go func() {
		var err error
		for range writeTries {
			if err = p.write(t.staged(rawFile), t.firmware(), progress.beat); err == nil {
				break
			}
		}
		done <- err
	}()
	return progress.await(done, stallLimit, nil)
}

// EraseTime is the estimate for the disks of the staged image, and zero without one.
func (t Target) EraseTime() (sum time.Duration) {
	p, err := readPlan(t.staged(planFile))
	if err != nil {
		return 0
	}
	for _, d := range p.disks() {
		sum += d.eraseTime()
	}
	return sum
}
