// Package apply makes a host what a cloud-config says, and records each change
// so that cleaning can undo it.
//
// The work is done by a copy of the running executable, so that it can be
// supervised like a script. Under a test root it writes files and runs
// commands, and leaves users, ownership, services, packages and disks alone.
package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"syscall"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
)

const processName = "hostlease-cloud-config"

// Task is one cloud-config for one host. It holds no secret.
type Task struct {
	Root, StateDir string
	// Disks are those of clean.wipeDisks. With KeepData, nothing on them is made again.
	Disks    []string
	KeepData bool
	// Variables are for a template that an earlier agent stored as it came.
	Variables userdata.Variables
}

// Command returns the program and arguments that apply the data in a file.
func (t Task) Command(dataFile string) (path string, args []string, err error) {
	task, err := json.Marshal(t)
	return "/proc/self/exe", []string{processName, string(task), dataFile}, err
}

// As for the supervisor, any program that links this package can do the work.
func init() {
	if len(os.Args) != 3 || os.Args[0] != processName {
		return
	}
	var task Task
	data, err := os.ReadFile(os.Args[2])
	if err == nil {
		err = json.Unmarshal([]byte(os.Args[1]), &task)
	}
	if err == nil {
		err = task.apply(context.Background(), data)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "cloud-config: %v\n", err)
		os.Exit(1)
	}
	syscall.Exit(0) // os.Exit lingers for a second under the race detector
}
