package join

import (
	"fmt"
	"os"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/config"
)

// hostname is the one that the server will boot with. In a chroot, such as
// Kickstart's %post, the kernel has the installer's.
func hostname() string {
	ours, _ := os.Stat("/")
	if inits, err := os.Stat("/proc/1/root"); err == nil && !os.SameFile(ours, inits) {
		text, _ := os.ReadFile("/etc/hostname") // without one, the kernel's stands
		for line := range strings.Lines(string(text)) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' && !isLocalhost(line) {
				return line
			}
		}
	}
	name, _ := os.Hostname() // an empty one is refused
	return name
}

func isLocalhost(name string) bool {
	first, _, _ := strings.Cut(name, ".")
	return first == "localhost"
}

func nameFromHostname(hostname string) (string, error) {
	name := strings.ToLower(hostname)
	if isLocalhost(name) || !config.IsName(name) {
		return "", fmt.Errorf("the hostname %q cannot name a Host; give this server one of its own, of letters, digits, '-' and '.', or pass --name", hostname)
	}
	return name, nil
}
