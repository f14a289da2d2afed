package systemd

import (
	"context"
	"net"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"
)

func TestNotificationsReachTheSocket(t *testing.T) {
	address := &net.UnixAddr{Net: "unixgram", Name: filepath.Join(t.TempDir(), "n")}
	socket, err := net.ListenUnixgram(address.Net, address)
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	t.Setenv("NOTIFY_SOCKET", address.Name)
	t.Setenv("WATCHDOG_PID", "")
	t.Setenv("WATCHDOG_USEC", "")
	if WatchdogTicks() != nil {
		t.Error("the watchdog ticks though the unit has none")
	}
	t.Setenv("WATCHDOG_USEC", "2000")

	NotifyReady()
	NotifyStatus("idle\nREADY=0")
	<-WatchdogTicks()
	FeedWatchdog()
	NotifyStopping()
	if err := socket.SetDeadline(time.Now().Add(10 * time.Second)); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"READY=1", "STATUS=idle READY=0", "WATCHDOG=1", "STOPPING=1"} {
		got := make([]byte, 100)
		if n, err := socket.Read(got); err != nil || string(got[:n]) != want {
			t.Fatalf("got %q, %v; want %q", got[:n], err, want)
		}
	}
}

type fakeManager struct {
	fileState, activeState, jobResult string
	calls                             []string
}

func (m *fakeManager) GetUnitPropertyContext(_ context.Context, _, name string) (*dbus.Property, error) {
	// Any property that holds a string will do.
	return new(dbus.PropDescription(map[string]string{"UnitFileState": m.fileState, "ActiveState": m.activeState}[name])), nil
}

func (m *fakeManager) DisableUnitFilesContext(context.Context, []string, bool) ([]dbus.DisableUnitFileChange, error) {
	m.calls = append(m.calls, "disable")
	return nil, nil
}

func (m *fakeManager) StopUnitContext(_ context.Context, _, _ string, result chan<- string) (int, error) {
	m.calls = append(m.calls, "stop")
	result <- m.jobResult
	return 1, nil
}

func TestDisableAndStop(t *testing.T) {
	for name, tc := range map[string]struct {
		unit  fakeManager
		calls []string
		fails bool
	}{
		"absent":           {unit: fakeManager{activeState: "inactive"}},
		"stopped for now":  {fakeManager{fileState: "enabled", activeState: "inactive"}, []string{"disable"}, false},
		"running":          {fakeManager{fileState: "enabled", activeState: "active", jobResult: "done"}, []string{"disable", "stop"}, false},
		"between restarts": {fakeManager{fileState: "transient", activeState: "activating", jobResult: "done"}, []string{"stop"}, false},
		"will not stop":    {fakeManager{activeState: "active", jobResult: "canceled"}, []string{"stop"}, true},
	} {
		if err := disableAndStop(t.Context(), &tc.unit, "a.service"); (err != nil) != tc.fails || !slices.Equal(tc.unit.calls, tc.calls) {
			t.Errorf("%s: calls %v, error %v", name, tc.unit.calls, err)
		}
	}
}
