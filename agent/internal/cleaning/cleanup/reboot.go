package cleanup

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/hostlease/hostlease/systemd"
)

// shutdownLimit is how long systemd has to get as far as stopping the agent.
const shutdownLimit = 10 * time.Minute

// BootID returns the kernel's ID of this boot.
func BootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}

// Reboot reboots the host. Unless it is under a test root, it returns only if
// that fails or ctx ends.
func (h Host) Reboot(ctx context.Context) error {
	if !h.Real() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, shutdownLimit)
	defer cancel()
	err := systemd.Reboot(ctx)
	if err == nil {
		<-ctx.Done()
		err = fmt.Errorf("the host is still up after %s", shutdownLimit)
	}
	return fmt.Errorf("clean.reboot: %w; see 'systemctl list-jobs', or turn the key off", err)
}
