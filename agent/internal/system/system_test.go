package system

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/hostlease/hostlease/systemd"
)

func TestATestRootNeverReachesTheMachine(t *testing.T) {
	s := At(t.TempDir())
	processes, _ := s.Processes()
	mounts, _ := s.Mounts()
	addresses, _ := s.Addresses()
	if len(processes)+len(mounts)+len(addresses) > 0 || s.Systemd() == systemd.Local || Pick(s, true, false) {
		t.Errorf("it has %d processes, %d mounts and %d addresses, and systemd %+v", len(processes), len(mounts), len(addresses), s.Systemd())
	}
	if err := s.Do(func() error { return errors.New("the work ran") }); err != nil {
		t.Error(err)
	}
}

func TestTheMachineSkipsNothing(t *testing.T) {
	s, ran := At("/"), errors.New("the work ran")
	processes, _ := s.Processes()
	mounts, _ := s.Mounts()
	if len(processes) == 0 || len(mounts) == 0 || s.Systemd() != systemd.Local || Pick(s, false, true) {
		t.Errorf("it has %d processes and %d mounts, and systemd %+v", len(processes), len(mounts), s.Systemd())
	}
	if err := s.Do(func() error { return ran }); !errors.Is(err, ran) {
		t.Errorf("got %v, want %v", err, ran)
	}
}

func TestATestRootThatLeadsToTheMachineHasNoFiles(t *testing.T) {
	link := filepath.Join(t.TempDir(), "root")
	if err := os.Symlink("/", link); err != nil {
		t.Fatal(err)
	}
	if folder, err := At(link).Root(); err == nil {
		t.Errorf("its files are in %s", folder)
	}
}
