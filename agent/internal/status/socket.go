package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"
)

const answerLimit = 5 * time.Second

// ErrNotRunning means that no agent uses the state folder.
var ErrNotRunning = errors.New("no agent is running")

// socketIn goes through the open folder, because a socket's path may have only
// 107 bytes.
func socketIn(folder *os.File) string {
	return fmt.Sprintf("/proc/self/fd/%d/status.sock", folder.Fd())
}

// ServeSocket answers Ask until stop is called. The caller must hold the state
// folder's lock.
func (b *Board) ServeSocket(stateDir string) (stop func(), err error) {
	folder, err := os.Open(stateDir)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(socketIn(folder)); err != nil && !errors.Is(err, fs.ErrNotExist) { // left by a crash
		folder.Close()
		return nil, fmt.Errorf("replace the status socket: %w", err)
	}
	listener, err := net.Listen("unix", socketIn(folder))
	if err != nil {
		folder.Close()
		return nil, fmt.Errorf("make the status socket: %w", err)
	}
	stopServer := serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(b.latest.Load().Status) // the asker has left
	}))
	return func() { stopServer(); folder.Close() }, nil
}

// Ask returns the status of the agent that uses the state folder.
func Ask(stateDir string) (Status, error) {
	s, err := ask(stateDir)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return s, fmt.Errorf("%w on stateDir %s; start it with 'hostlease-agent run', or name its config with --config", ErrNotRunning, stateDir)
	case errors.Is(err, fs.ErrPermission):
		return s, fmt.Errorf("%w; run this as the agent's user, which is usually root", err)
	case err != nil:
		return s, fmt.Errorf("the agent on stateDir %s did not answer: %w; restart it, which touches no workload", stateDir, err)
	}
	return s, nil
}

func ask(stateDir string) (s Status, err error) {
	folder, err := os.Open(stateDir)
	if err != nil {
		return s, err
	}
	defer folder.Close()
	client := http.Client{Timeout: answerLimit, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socketIn(folder))
		},
	}}
	response, err := client.Get("http://agent/")
	if err != nil {
		return s, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&s)
	return s, err
}
