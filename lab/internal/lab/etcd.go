package lab

import (
	"os"
	"path/filepath"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/hostlease/hostlease/lab/internal/process"
	"github.com/hostlease/hostlease/lab/internal/tools"
	"github.com/hostlease/hostlease/lease"
)

// etcdFolder, in a Lab's Dir, holds etcd's data and its snapshots.
const etcdFolder = "etcd"

// Etcd holds a Lab's leases. The API server has another.
type Etcd struct {
	Daemon
	address string
	dataDir string
}

// Snapshot is a copy of etcd's data at one moment.
type Snapshot struct{ dir string }

func (l *Lab) startEtcd() *Etcd {
	l.t.Helper()
	path, err := tools.Etcd.Path(l.t.Context())
	l.Must(err)
	e := &Etcd{address: l.addressForHosts(), dataDir: filepath.Join(l.Dir, etcdFolder, "data")}
	peer := "http://" + l.freeAddress()
	e.lab, e.spec = l, process.Spec{Name: "etcd", Dir: l.Dir, Path: path, Args: []string{
		"--data-dir=" + e.dataDir,
		"--listen-client-urls=" + e.URL(), "--advertise-client-urls=" + e.URL(),
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
		"--log-level=error",
	}}
	e.Start()
	return e
}

func (l *Lab) freeAddress() string {
	l.t.Helper()
	address, err := process.FreeAddress()
	l.Must(err)
	return address
}

// URL is where clients connect. It stays the same across restarts.
func (e *Etcd) URL() string { return "http://" + e.address }

// Start runs etcd and waits until it serves.
func (e *Etcd) Start() {
	e.lab.t.Helper()
	e.Daemon.Start()
	e.lab.Must(e.current.Load().WaitReady(e.URL() + "/readyz"))
}

// Client returns a client that lasts as long as the test.
func (e *Etcd) Client() *clientv3.Client {
	e.lab.t.Helper()
	client, err := lease.Dial([]string{e.URL()}, nil)
	e.lab.Must(err)
	e.lab.t.Cleanup(func() { client.Close() })
	return client
}

// Wipe restarts etcd with no data.
func (e *Etcd) Wipe() {
	e.lab.t.Helper()
	e.Kill()
	e.lab.Must(os.RemoveAll(e.dataDir))
	e.Start()
}

// Snapshot copies etcd's data, leases included, and drops no connection.
func (e *Etcd) Snapshot() Snapshot {
	e.lab.t.Helper()
	dir, err := os.MkdirTemp(filepath.Dir(e.dataDir), "snapshot-")
	e.lab.Must(err)
	e.Pause()
	defer e.Resume()
	e.lab.Must(os.CopyFS(dir, os.DirFS(e.dataDir)))
	return Snapshot{dir}
}

// Restore restarts etcd from a snapshot, so that its revision goes back.
func (e *Etcd) Restore(s Snapshot) {
	e.lab.t.Helper()
	e.Kill()
	e.lab.Must(os.RemoveAll(e.dataDir))
	e.lab.Must(os.CopyFS(e.dataDir, os.DirFS(s.dir)))
	e.Start()
}
