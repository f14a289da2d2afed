// Package enroll gives servers their Host and their credentials.
//
// It can be repeated, also after it was cut short: what is right stays as it is.
package enroll

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/pki"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

const parallel = 16

// Request is what to enrol. The names must be valid for Hosts.
type Request struct {
	Namespace string
	Names     []string
	Labels    map[string]string
	Dir       string
	// Rotate revokes the hosts' certificates.
	Rotate   bool
	Lifetime time.Duration
	// GateURLs, if empty, are those beside the CA.
	GateURLs []string
}

// Outcome says what became of a host's key.
type Outcome string

// The outcomes, as they read after the Host's name.
const (
	Enrolled Outcome = "enrolled"
	Rotated  Outcome = "has a new key, and its earlier ones are revoked"
	Reissued Outcome = "has one more key; only --rotate revokes the earlier ones"
	Kept     Outcome = "was enrolled already; its key and its agent.yaml are kept"
	Restored Outcome = "has its enrolment back, from the certificate in its folder"
	Invited  Outcome = "stays Pending, since another key waits; install the files in its folder, or run 'host approve' to keep the server's own"
)

// Run enrols the hosts, and calls done from any goroutine for each.
func Run(ctx context.Context, c client.Client, r Request, done func(name string, outcome Outcome)) error {
	rotated, err := r.toRotate(ctx, c)
	if err != nil {
		return err
	}
	var depends func(*v1alpha1.Host) bool
	if len(r.GateURLs) > 0 { // else a new CA would be of no use
		depends = func(h *v1alpha1.Host) bool {
			return h.Spec.EnrollmentID != "" && (!r.Rotate || !slices.Contains(r.Names, h.Name))
		}
	}
	ca, err := pki.Load(ctx, c, r.Namespace, depends)
	if errors.Is(err, pki.ErrMissing) {
		return fmt.Errorf("%w; pass the coordinator's --namespace. If that is right, start the coordinator first, or restore the Secret; --advertise-url would make a new CA there", err)
	}
	if err != nil {
		return err
	}
	if len(r.GateURLs) == 0 {
		r.GateURLs = ca.Gate.URLs()
	}
	if len(r.GateURLs) == 0 {
		return fmt.Errorf("no coordinator has said in Secret %s/%s where its gate is; check --namespace, and start one first or pass --advertise-url", r.Namespace, pki.SecretName)
	}
	for _, name := range r.Names {
		if err := os.MkdirAll(filepath.Join(r.Dir, name), 0o700); err != nil { // first, or a rotation could revoke and leave nothing
			return fmt.Errorf("enrol %s: %w; run the command again once that is mended", name, err)
		}
	}
	// Before any Host changes: a key that no Host names any more could not be found again.
	if r.Rotate {
		for _, id := range rotated {
			ca.Revoked.AddAll(id)
		}
		if err := ca.Revoked.Store(ctx, c, r.Namespace); err != nil {
			return fmt.Errorf("store the revocations: %w; run the command again once that is mended", err)
		}
	}
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(parallel)
	for _, name := range r.Names {
		g.Go(func() error {
			outcome, err := r.enroll(ctx, c, ca, name)
			if err != nil {
				return fmt.Errorf("enrol %s: %w; run the command again once that is mended", name, err)
			}
			done(name, outcome)
			return nil
		})
	}
	return g.Wait()
}

// toRotate returns the enrolments that Rotate ends. It keeps a mistyped name from
// passing for a revoked key.
func (r Request) toRotate(ctx context.Context, c client.Client) (named []pki.Identity, _ error) {
	if !r.Rotate {
		return nil, nil
	}
	var hosts v1alpha1.HostList
	if err := c.List(ctx, &hosts, client.InNamespace(r.Namespace)); err != nil {
		return nil, err
	}
	unknown := sets.New(r.Names...)
	for _, h := range hosts.Items {
		if unknown.Has(h.Name) {
			unknown.Delete(h.Name)
			named = append(named, pki.Identity{Host: h.Name, Enrolment: h.Spec.EnrollmentID})
		}
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("nothing was revoked: namespace %s has no Host %s; check the name, or leave out --rotate to enrol a new host", r.Namespace, sets.List(unknown)[0])
	}
	return named, nil
}

func (r Request) enroll(ctx context.Context, c client.Client, ca pki.Stored, name string) (Outcome, error) {
	dir := filepath.Join(r.Dir, name)
	certFile, keyFile := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	held, valid := heldEnrolment(ca, name, certFile, keyFile)
	id, outcome, err := r.storeHost(ctx, c, ca, held)
	if err != nil {
		return "", err
	}
	if id != held || !valid {
		outcome = cmp.Or(outcome, Reissued)
		pair, err := ca.IssueHost(id, r.Lifetime)
		if err != nil {
			return "", err
		}
		if err := errors.Join(write(keyFile, pair.Key, 0o600), write(certFile, pair.Certificate, 0o644)); err != nil {
			return "", err
		}
	}
	return cmp.Or(outcome, Kept), errors.Join(os.Chmod(keyFile, 0o600), write(filepath.Join(dir, "ca.crt"), ca.PEM, 0o644), r.writeConfig(filepath.Join(dir, "agent.yaml"), name))
}

// heldEnrolment is that of the key in the files. It has no ID unless the key is the host's
// and not revoked. The certificate may have expired, while the server has renewed its own.
func heldEnrolment(ca pki.Stored, name, certFile, keyFile string) (_ pki.Identity, valid bool) {
	if pair, err := tls.LoadX509KeyPair(certFile, keyFile); err == nil {
		id, err := pki.IdentityOf(pair.Leaf)
		if err == nil && id.Host == name && ca.CheckSigned(pair.Leaf) == nil && !ca.Revoked.CoversKey(id, pki.Fingerprint(pair.Leaf)) {
			return id, ca.Verify(pair.Leaf, id) == nil
		}
	}
	return pki.Identity{Host: name}, false
}

// assignEnrolment gives the Host an enrolment, and returns the one that the folder is to hold.
func (r Request) assignEnrolment(host *v1alpha1.Host, ca pki.Stored, held pki.Identity) (string, Outcome) {
	delete(host.Annotations, v1alpha1.InvitedAnnotation)
	id, outcome := ca.Revoked.NewEnrolment(host.Name), Enrolled
	switch {
	case r.Rotate:
		outcome = Rotated
	case enrolled(host, ca):
		return host.Spec.EnrollmentID, ""
	case held.Enrolment != "" && !ca.Revoked.Unrecorded(held):
		id, outcome = held.Enrolment, Restored
	}
	// Naming another enrolment would shut the waiting keys out, and naming theirs would approve them unseen.
	keys := waiting(host, ca)
	if !r.Rotate && len(keys) > 0 && !slices.ContainsFunc(keys, func(k v1alpha1.PendingKey) bool { return k.EnrollmentID == id }) {
		metav1.SetMetaDataAnnotation(&host.ObjectMeta, v1alpha1.InvitedAnnotation, id)
		return id, Invited
	}
	host.Spec.EnrollmentID = id
	host.Spec.Revise()
	return id, outcome
}

func (r Request) storeHost(ctx context.Context, c client.Client, ca pki.Stored, held pki.Identity) (id pki.Identity, outcome Outcome, _ error) {
	id.Host = held.Host
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultBackoff, raced, func() error {
		host := &v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: id.Host}}
		return store.CreateOrPatch(ctx, c, host, func(host *v1alpha1.Host) error {
			if host.DeletionTimestamp != nil && !r.Rotate && host.Spec.EnrollmentID == "" {
				return errors.New("its Host is being deleted; wait for that to end")
			}
			metav1.SetMetaDataLabel(&host.ObjectMeta, v1alpha1.MoveLabel, "")
			maps.Copy(host.Labels, r.Labels)
			metav1.SetMetaDataAnnotation(&host.ObjectMeta, v1alpha1.AuthorityAnnotation, ca.ID)
			id.Enrolment, outcome = r.assignEnrolment(host, ca, held)
			return nil
		})
	})
	return id, outcome, err
}

// writeConfig keeps a file that is there, which an operator may have added to.
func (r Request) writeConfig(path, name string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	type etcd struct {
		Endpoints []string `json:"endpoints"`
		CAFile    string   `json:"caFile"`
		CertFile  string   `json:"certFile"`
		KeyFile   string   `json:"keyFile"`
	}
	text, err := yaml.Marshal(struct {
		Name string `json:"name"`
		Etcd etcd   `json:"etcd"`
	}{name, etcd{r.GateURLs, "ca.crt", "tls.crt", "tls.key"}})
	if err != nil {
		return err
	}
	return write(path, append([]byte("# Enrolment format 1. Copy this folder to /etc/hostlease on the host.\n"), text...), 0o644)
}

func write(path string, data []byte, mode fs.FileMode) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	return renameio.WriteFile(path, data, mode, renameio.WithStaticPermissions(mode), renameio.WithTempDir(filepath.Dir(path)))
}
