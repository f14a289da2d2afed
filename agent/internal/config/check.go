package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hostlease/hostlease/agent/internal/cleaning/cleanup"
	"github.com/hostlease/hostlease/agent/internal/rootfs"
)

// nodeName is Kubernetes' rule for a Node's name, an RFC 1123 subdomain.
var nodeName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)

// shiftingDiskName matches the names that the kernel gives in the order of discovery.
var shiftingDiskName = regexp.MustCompile(`^/dev/((s|v|xv|h)d[a-z]|(nvme|mmcblk|dm-|md/?|rbd)\d|block/|disk/by-diskseq/)[^/]*$`)

const maxNameLength = 253

// IsName says that a Host and a Node can have the name.
func IsName(name string) bool { return len(name) <= maxNameLength && nodeName.MatchString(name) }

// check returns the first fault, and brings values into their one form.
func (c *Config) check() error {
	return cmp.Or(c.checkName(), c.checkFolders(), c.checkDurations(), c.checkAddresses(),
		c.checkKeepPaths(), c.checkWipeDisks(), c.Clean.checkErase(), c.Image.check(), c.checkFence(), c.checkBMC(), c.Etcd.check())
}

func (c *Config) checkName() error {
	if c.Name == "" {
		hostname, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("name is not set, and the hostname is unknown: %w; set name", err)
		}
		c.Name = strings.ToLower(hostname)
	}
	if !IsName(c.Name) {
		return fmt.Errorf("name %q cannot be a Node's name; set name to at most %d lower-case letters, digits, '-' and '.', "+
			"with a letter or digit at each end", c.Name, maxNameLength)
	}
	return nil
}

func (c *Config) checkFolders() error {
	if c.Root == "" {
		return errors.New("root is empty; name a folder, or remove the key to manage this host itself")
	}
	// A test root need not exist yet.
	if to, _ := filepath.EvalSymlinks(c.Root); to == "/" && c.Root != to {
		return fmt.Errorf("root: %s leads to /; write / for this machine, or name a folder of its own for a test", c.Root)
	}
	if c.StateDir == "" {
		return errors.New("stateDir is empty; name a folder, or remove the key")
	}
	for _, cleaned := range cleanup.CleanablePaths() {
		if rootfs.Within(c.StateDir, filepath.Join(c.Root, cleaned)) {
			return fmt.Errorf("stateDir %s is in %s, which cleaning removes; name another folder", c.StateDir, cleaned)
		}
	}
	return nil
}

func (c *Config) checkDurations() error {
	atLeastASecond := func(key string, d time.Duration) error {
		if d < time.Second {
			return fmt.Errorf("%s is %s; make it at least 1s", key, d)
		}
		return nil
	}
	return cmp.Or(atLeastASecond("leaseTTL", c.LeaseTTL),
		atLeastASecond("hooks.provisionTimeout", c.Hooks.ProvisionTimeout),
		atLeastASecond("hooks.deprovisionTimeout", c.Hooks.DeprovisionTimeout))
}

func (c *Config) checkAddresses() error {
	if c.ListenAddress != "" {
		_, port, err := net.SplitHostPort(c.ListenAddress)
		if err == nil {
			_, err = net.LookupPort("tcp", port)
		}
		if err != nil {
			return fmt.Errorf(`listenAddress: %w; write host:port, such as 127.0.0.1:9742, or "" to turn it off`, err)
		}
	}
	if c.NodeIP != "" {
		ip, err := netip.ParseAddr(c.NodeIP)
		if err != nil || ip.IsUnspecified() || ip.Zone() != "" {
			return fmt.Errorf("nodeIP %q is not a host's IP address; write one such as 192.0.2.10, or remove the key", c.NodeIP)
		}
		c.NodeIP = ip.Unmap().String()
	}
	return nil
}

// checkKeepPaths is strict, because an entry that matches nothing loses data.
func (c *Config) checkKeepPaths() error {
	for i, path := range c.Clean.KeepPaths {
		if !filepath.IsAbs(path) || strings.ContainsAny(path, "*?") {
			return fmt.Errorf("clean.keepPaths[%d] is %q; write a full path without wildcards, such as /var/lib/kubelet/plugins", i, path)
		}
		if path = filepath.Clean(path); rootfs.Within(path, c.Root) {
			path = filepath.Join("/", strings.TrimPrefix(path, c.Root))
		}
		c.Clean.KeepPaths[i] = path
	}
	return nil
}

// checkDiskName wants a name that outlasts a reboot: /dev/sdb may then be another disk.
func checkDiskName(key, path string) error {
	if !filepath.IsAbs(path) || strings.ContainsAny(path, "*?") || shiftingDiskName.MatchString(filepath.Clean(path)) {
		return fmt.Errorf("%s is %q; write a full path that always means the same disk, such as /dev/disk/by-id/wwn-0x5000c500a1b2c3d4", key, path)
	}
	return nil
}

func (c *Config) checkWipeDisks() error {
	for i, path := range c.Clean.WipeDisks {
		if err := checkDiskName(fmt.Sprintf("clean.wipeDisks[%d]", i), path); err != nil {
			return err
		}
		if slices.Index(c.Clean.WipeDisks, path) < i {
			return fmt.Errorf("clean.wipeDisks[%d] repeats %s; remove it", i, path)
		}
	}
	return nil
}

// CheckHooks finds a hook that cannot run before a Machine has to.
func (c *Config) CheckHooks() error { return c.verify((*Config).checkHooks) }

func (c *Config) checkHooks() error {
	runnable := func(key, path string) error {
		if path == "" {
			return nil
		}
		if _, err := exec.LookPath(path); err != nil {
			return fmt.Errorf("%s: %w; name an executable file, without arguments", key, err)
		}
		return nil
	}
	return cmp.Or(runnable("hooks.provision", c.Hooks.Provision), runnable("hooks.deprovision", c.Hooks.Deprovision))
}
