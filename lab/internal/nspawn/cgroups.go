package nspawn

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"
	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	cgroupPrefix = "hostlease-lab-"
	// drainLimit is how long the processes of a host that lost its power take to go.
	drainLimit = 30 * time.Second
)

// cgroups are the folders of one host, one in every hierarchy. They become the
// roots of its cgroup namespace, so its kubelet can reach nothing else.
type cgroups []string

func makeCgroups(name string) (made cgroups, _ error) {
	parents, err := ownCgroups()
	if err != nil {
		return nil, err
	}
	for _, parent := range parents {
		removeAbandoned(parent)
		folder := filepath.Join(parent, fmt.Sprintf("%s%d-%s", cgroupPrefix, os.Getpid(), name))
		if err := os.Mkdir(folder, 0o755); err != nil {
			return made, fmt.Errorf("make a cgroup for %s: %w", name, err)
		}
		made = append(made, folder)
		// A new cpuset of cgroup v1 has neither CPUs nor memory.
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			value, err := os.ReadFile(filepath.Join(parent, file))
			if _, missing := os.Stat(filepath.Join(folder, file)); err == nil && missing == nil {
				if err := os.WriteFile(filepath.Join(folder, file), value, 0); err != nil {
					return made, err
				}
			}
		}
	}
	return made, nil
}

// ownCgroups returns this process's folder in each hierarchy, so that the hosts stay within its limits.
func ownCgroups() (folders []string, _ error) {
	self, err := procfs.Self()
	if err != nil {
		return nil, err
	}
	memberships, err := self.Cgroups()
	if err != nil {
		return nil, err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	if err != nil {
		return nil, err
	}
	for _, member := range memberships {
		i := slices.IndexFunc(mounts, func(m *mountinfo.Info) bool {
			if len(member.Controllers) == 0 {
				return m.FSType == "cgroup2"
			}
			return slices.Contains(strings.Split(m.VFSOptions, ","), member.Controllers[0])
		})
		if i < 0 {
			return nil, fmt.Errorf("the cgroup hierarchy %v is not mounted, so a host cannot be confined in it", member.Controllers)
		}
		folders = append(folders, filepath.Join(mounts[i].Mountpoint, strings.TrimPrefix(member.Path, mounts[i].Root)))
	}
	return folders, nil
}

// removeAbandoned removes the empty cgroups of labs that were killed.
func removeAbandoned(parent string) {
	folders, _ := filepath.Glob(filepath.Join(parent, cgroupPrefix+"*")) // fails only on a bad pattern
	for _, folder := range folders {
		var pid int
		if _, err := fmt.Sscanf(filepath.Base(folder), cgroupPrefix+"%d-", &pid); err == nil && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			_ = removeCgroup(folder) // the kernel refuses one that is in use
		}
	}
}

func removeCgroup(folder string) error {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			_ = removeCgroup(filepath.Join(folder, entry.Name())) // or else its parent stays too
		}
	}
	return os.Remove(folder)
}

// remove polls, because cgroup v1 has no event for a cgroup that has emptied.
func (c cgroups) remove() (last error) {
	_ = wait.PollUntilContextTimeout(context.Background(), 20*time.Millisecond, drainLimit, true, func(context.Context) (bool, error) {
		last = nil
		for _, folder := range c {
			last = errors.Join(last, removeCgroup(folder))
		}
		return last == nil, nil
	})
	return last
}
