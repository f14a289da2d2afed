// Package join enrols this server by a token. Its key is made here, and never leaves.
//
// agent.yaml is written last, so a crash leaves no half enrolment. Until then the
// key has a file of its own, so that the gate knows a repeated join for the same one.
package join

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/inventory"
	"github.com/hostlease/hostlease/agent/internal/power/ownbmc"
	"github.com/hostlease/hostlease/lease"
)

const configFile, caFile, certFile, keyFile, newKeyFile = "agent.yaml", "ca.crt", "tls.crt", "tls.key", "join.key"

// Anew spares the config's other keys, which may say what a cleaning must keep.
const Anew = "To join anew once its Host is retired, remove the key etcd from the config"

// Request is what to join as.
type Request struct {
	Token lease.Token
	// Name, if empty, is the config's, or else the hostname.
	Name string
	Dir  string
}

// Result is what a join came to.
type Result struct {
	Name string
	// Already says that the server was enrolled before. The rest is then empty.
	Already                bool
	Approved               bool
	Namespace, Fingerprint string
}

func (r Request) path(name string) string { return filepath.Join(r.Dir, name) }

// Run joins, unless the server is enrolled. A join that is refused leaves no file.
func Run(ctx context.Context, r Request) (Result, error) {
	_, absent := os.Stat(r.Dir)
	// The lock is on the folder itself, and keeps two joins from mixing their keys.
	lock := flock.New(r.Dir, flock.SetFlag(os.O_RDONLY))
	err := os.MkdirAll(r.Dir, 0o755)
	if err == nil {
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return Result{}, fmt.Errorf("%w; run as root, and check --config-dir", err)
	}
	defer lock.Close()
	result, err := r.run(ctx)
	if err != nil && absent != nil {
		_ = os.Remove(r.Dir) // it stays if a key waits in it
	}
	return result, err
}

func (r Request) run(ctx context.Context) (Result, error) {
	draft, err := config.LoadDraft(r.path(configFile))
	if err != nil {
		return Result{}, err
	}
	if draft.Enrolled {
		return r.compare(draft)
	}
	if r.Name, err = r.chooseName(draft); err != nil {
		return Result{}, err
	}
	key, made, err := loadOrMakeKey(r.path(newKeyFile))
	if err != nil {
		return Result{}, fmt.Errorf("store a new key: %w; run as root, and check --config-dir", err)
	}
	s := ownbmc.Server(draft.Root)
	answer, at, err := r.Token.Join(ctx, r.Name, key.csr,
		lease.Introduction{UUID: s.UUID, Serial: s.Serial, BoardSerial: s.BoardSerial, MachineID: inventory.MachineID(draft.Root)})
	if err != nil {
		if made && !errors.Is(err, lease.ErrJoinUnsettled) {
			err = errors.Join(err, durable.Remove(r.path(newKeyFile)))
		}
		return Result{}, err
	}
	if err := r.install(draft, key, answer, at); err != nil {
		return Result{}, fmt.Errorf("store the enrolment: %w; mend that, and run the join again", err)
	}
	return Result{Name: r.Name, Approved: answer.Approved, Namespace: answer.Namespace, Fingerprint: key.fingerprint}, nil
}

func (r Request) configText(draft config.Draft, name string, urls []string) ([]byte, error) {
	return draft.WithEnrolment(name, config.Etcd{Endpoints: urls, CAFile: caFile, CertFile: certFile, KeyFile: keyFile})
}

// chooseName also finds a config that the agent would refuse, before the token is used.
func (r Request) chooseName(draft config.Draft) (name string, err error) {
	if name = cmp.Or(r.Name, draft.Name); name == "" {
		if name, err = nameFromHostname(hostname()); err != nil {
			return "", &config.Error{File: r.path(configFile), Err: err}
		}
	}
	text, err := r.configText(draft, name, r.Token.URLs)
	if err != nil {
		return "", err
	}
	c, err := draft.Check(text)
	if err == nil && c.Name != name {
		err = &config.Error{File: r.path(config.DropInFolder), Err: fmt.Errorf("a file there sets name to %s; remove that key, or leave out --name", c.Name)}
	}
	return name, err
}

// install puts the address that answered first.
func (r Request) install(draft config.Draft, key key, answer lease.JoinAnswer, at string) error {
	if _, err := tls.X509KeyPair(answer.Certificate, key.pem); err != nil {
		return err
	}
	others := slices.DeleteFunc(answer.URLs, func(url string) bool { return url == at })
	text, err := r.configText(draft, r.Name, append([]string{at}, others...))
	if err != nil {
		return err
	}
	if err := errors.Join(durable.WriteFile(r.path(caFile), answer.CA, 0o644), durable.WriteFile(r.path(certFile), answer.Certificate, 0o644),
		writeKey(r.path(keyFile), key.pem)); err != nil {
		return err
	}
	if err := durable.WriteFile(r.path(configFile), text, 0o644); err != nil {
		return err
	}
	return durable.Remove(r.path(newKeyFile))
}

// compare succeeds if the enrolment that is there is the one that was asked for.
func (r Request) compare(draft config.Draft) (Result, error) {
	const anew = "Nothing was changed. " + Anew
	pair, err := tls.LoadX509KeyPair(draft.Etcd.CertFile, draft.Etcd.KeyFile)
	if err != nil {
		return Result{}, fmt.Errorf("this server's config has an enrolment already, but no usable key: %w. %s", err, anew)
	}
	switch name := pair.Leaf.Subject.CommonName; {
	case !holdsCA(draft.Etcd.CAFile, r.Token.Pin):
		return Result{}, fmt.Errorf("this server is enrolled already, under another CA than the token's. %s", anew)
	case r.Name != "" && r.Name != name:
		return Result{}, fmt.Errorf("this server is enrolled already, as Host %s. %s", name, anew)
	default: // a crash may have left the key's first file
		return Result{Name: name, Already: true}, durable.Remove(r.path(newKeyFile))
	}
}

func holdsCA(file string, pin [sha256.Size]byte) bool {
	text, _ := os.ReadFile(file) // one that cannot be read holds none
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if ca, err := x509.ParseCertificate(block.Bytes); err == nil && sha256.Sum256(ca.RawSubjectPublicKeyInfo) == pin {
			return true
		}
	}
	return false
}
