package reinstall

import (
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/imaging/bootdisk"
)

const (
	// planVersion 1 has no other disks, and always erases in full.
	planVersion = 2
	planFile    = "hostlease-plan.json"
	// orderFile is the plan, once it is to be carried out.
	orderFile = "hostlease-order.json"
	// orderLife outlasts the half hour after which systemd forces a reboot. An
	// older order is that of a reboot which someone has cancelled.
	orderLife = 35 * time.Minute
)

// plan says what to write where. It lives in memory, so it holds for one boot.
type plan struct {
	Version int             `json:"version"`
	Disk    disk            `json:"disk"`
	Layout  bootdisk.Layout `json:"layout"`
	// Others are image.wipeDisks.
	Others []disk       `json:"others,omitempty"`
	Erase  config.Erase `json:"erase,omitempty"`
	// Lapses is an order's end, as time since the boot.
	Lapses time.Duration `json:"lapses,omitempty"`

	// eraseFirst has write erase Others and the rest of Disk before the image, so that a power cut leaves no system beside old data.
	eraseFirst bool
}

func (p plan) disks() disks { return append(disks{p.Disk}, p.Others...) }

func (p plan) encode() []byte {
	data, _ := json.Marshal(p) // it has only numbers and text
	return data
}

func readPlan(path string) (plan, error) {
	p, err := durable.ReadJSON[plan](path, 1, planVersion)
	if err != nil {
		return p, fmt.Errorf("the staged image is gone or unfinished: %w", err)
	}
	return p, nil
}

func sinceBoot() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // every Linux has this clock
	return time.Duration(now.Nano())
}
