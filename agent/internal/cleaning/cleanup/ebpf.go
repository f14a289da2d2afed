package cleanup

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cilium/ebpf"

	"github.com/hostlease/hostlease/agent/internal/system/proc"
)

const pinFolder = "/sys/fs/bpf"

var (
	// These end with their cgroup or socket, though no process holds them.
	passingTypes = []ebpf.ProgramType{ebpf.CGroupDevice, ebpf.SocketFilter, ebpf.SkReuseport}
	// systemPrograms are systemd's and the kernel's own.
	systemPrograms = []string{"sd_*", "hid_tail_call", "dump_bpf_*"}
)

// programs names the loaded eBPF programs. A kernel that does not let root list
// them, as in a container, has let no tenant load one.
func (h Host) programs(held bool) (names []string) {
	loaded := map[ebpf.ProgramID]string{}
	for id, err := ebpf.ProgramGetNextID(0); err == nil; id, err = ebpf.ProgramGetNextID(id) {
		program, err := ebpf.NewProgramFromID(id)
		if err != nil {
			continue // it has just gone
		}
		info, err := program.Info()
		program.Close()
		switch {
		case err != nil:
			loaded[id] = fmt.Sprintf("eBPF program %d", id)
		case !slices.Contains(passingTypes, info.Type) && !matchesAny(info.Name, systemPrograms):
			loaded[id] = fmt.Sprintf("eBPF program %q (%s, tag %s)", info.Name, info.Type, info.Tag)
		}
	}
	if !held && len(loaded) > 0 {
		h.eachOperatorsDescriptor(func(_ proc.Process, path, target string) {
			if !strings.HasPrefix(target, "anon_inode:bpf") {
				return
			}
			info, _ := os.ReadFile(strings.Replace(path, "/fd/", "/fdinfo/", 1)) // fails if it has been closed
			for line := range strings.Lines(string(info)) {
				var id ebpf.ProgramID
				if _, err := fmt.Sscanf(line, "prog_id: %d", &id); err == nil {
					delete(loaded, id)
				}
			}
		})
	}
	return slices.Sorted(maps.Values(loaded))
}

// eachOperatorsDescriptor visits the open files of the operator's processes.
func (h Host) eachOperatorsDescriptor(visit func(p proc.Process, path, target string)) {
	for _, p := range h.operatorsProcesses() {
		folder := fmt.Sprintf("/proc/%d/fd/", p.PID)
		entries, _ := os.ReadDir(folder) // fails if it has exited
		for _, entry := range entries {
			if target, err := os.Readlink(folder + entry.Name()); err == nil && p.PID != os.Getpid() {
				visit(p, folder+entry.Name(), target)
			}
		}
	}
}

// pinnedObjects names the maps, programs and links that outlive their loader.
func pinnedObjects(folder string) (names []string) {
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error { // what cannot be read is not mounted
		switch {
		case err != nil:
		case path == filepath.Join(folder, "snap"): // snapd's rules for devices
			return fs.SkipDir
		case entry.Type().IsRegular() && filepath.Ext(path) != ".debug": // the kernel's own listings
			names = append(names, "eBPF object "+path)
		}
		return nil
	})
	return names
}
