package pki

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/address"
)

const (
	maxNames = 64
	// restoreTime is how long the place of an Authority that few Hosts need is left
	// free, for an operator who deleted it in order to restore another.
	restoreTime = 30 * time.Second
	// The pauses are the least between two rounds, and after one that failed.
	roundPause, failurePause = 100 * time.Millisecond, 2 * time.Second
	roundTimeout             = 30 * time.Second

	movedAnnotation = "clusterctl.cluster.x-k8s.io/delete-for-move"
)

// NoAuthorityError means that the Secret is missing or damaged, and that nothing can replace it.
type NoAuthorityError struct{ error }

// Keeper keeps a coordinator's Authority and its Secrets in step. It puts back a
// Secret that was deleted or damaged, and takes up an Authority that was restored.
type Keeper struct {
	gate                        Gate
	found                       atomic.Pointer[address.Found]
	trust                       atomic.Pointer[Trust]
	wake                        chan struct{}
	outdated, ran, enforcesURLs atomic.Bool
	// moved has the names of the Secrets that clusterctl takes away.
	moved sync.Map

	// Only one round at a time uses these.
	secrets      secrets
	serving      *contents
	advertisedTo string
	missingSince time.Time
}

// NewKeeper finds the namespace's Authority, or makes one if there is no Host.
func NewKeeper(ctx context.Context, c client.Client, namespace string, gate Gate) (*Keeper, error) {
	k := &Keeper{gate: gate, wake: make(chan struct{}, 1), secrets: secrets{client: c, namespace: namespace}}
	err := retry.OnError(conflictBackoff, raced, func() error {
		// The Hosts come first: whoever made one has made the Secret before.
		hosts, err := listHosts(ctx, c, namespace)
		if err != nil {
			return err
		}
		k.serving = nil
		k.trust.Store(nil)
		k.outdated.Store(true)
		return k.round(ctx, hosts)
	})
	// What could not be written is tried again by Run. A new Authority must be stored first.
	if trust := k.Trust(); trust == nil || trust.unused && k.secrets.main() == nil {
		return nil, err
	}
	return k, nil
}

// Trust returns what holds now.
func (k *Keeper) Trust() *Trust { return k.trust.Load() }

// Ran says that Run has tried to store what it knows, for enroll to read.
func (k *Keeper) Ran() bool { return k.ran.Load() }

// Wake tells the Keeper that a Host has changed.
func (k *Keeper) Wake() {
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

// Notice tells it of a change to a Secret for which IsSecret holds; nil is a deletion.
func (k *Keeper) Notice(s *corev1.Secret) {
	if s != nil {
		if metav1.HasAnnotation(s.ObjectMeta, movedAnnotation) {
			k.moved.Store(s.Name, true)
		} else {
			k.moved.Delete(s.Name)
		}
	}
	k.outdated.Store(true)
	k.Wake()
}

// Run keeps the Authority until ctx ends. It calls changed when Trust has changed.
func (k *Keeper) Run(ctx context.Context, hosts func() []*v1alpha1.Host, changed func()) {
	var problem string
	for {
		before, pause, began := k.Trust(), roundPause, time.Now()
		err := k.round(ctx, hosts())
		if k.ran.Store(true); k.Trust() != before {
			changed()
		}
		if err != nil && ctx.Err() == nil {
			k.Notice(nil)
			if !raced(err) {
				if pause = failurePause; err.Error() != problem {
					problem = err.Error()
					slog.Error("cannot keep the CA's Secrets; will try again", "error", err)
				}
			}
		}
		var due, workersDue <-chan time.Time
		if left := time.Until(k.missingSince.Add(restoreTime)); left > 0 {
			due = time.After(left)
		}
		if at := k.serving.Gate.WorkersDue(); at.After(began) {
			workersDue = time.After(time.Until(at))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		select {
		case <-k.wake:
		case <-due:
		case <-workersDue:
		case <-ctx.Done():
			return
		}
	}
}

func (k *Keeper) round(ctx context.Context, hosts []*v1alpha1.Host) error {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	if k.outdated.Swap(false) {
		all, err := readSecrets(ctx, k.secrets.client, k.secrets.namespace)
		if err != nil {
			return err
		}
		k.secrets = all
	}
	count := countHosts(hosts)
	chosen := count.choose(k.candidates())
	if k.serving == nil {
		var err error
		if chosen, err = k.first(chosen, count, len(hosts) > 0); err != nil {
			return err
		}
	}
	want := k.complete(*chosen, count)
	want.Revoked.noteNamed(hosts)
	want.Revoked.noteEnrolled(hosts)
	starting := k.serving == nil
	if err := k.serve(want, count); err != nil {
		return err
	}
	err := k.store(ctx, want, starting || k.mayPutBack(&want, count))
	if !starting && apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return err
}

// candidates returns the Authority in the Secret, if any, and all that are known.
func (k *Keeper) candidates() (main *contents, all []*contents) {
	if k.serving != nil {
		all = append(all, k.serving)
	}
	for _, name := range slices.Sorted(maps.Keys(k.secrets.byName)) {
		switch s := k.secrets.byName[name]; {
		case s.damage != nil:
		case name == SecretName:
			main = &s.contents
		default:
			all = append(all, &s.contents)
		}
	}
	return main, all
}

// first returns the Authority to start with.
func (k *Keeper) first(chosen *contents, count hostCounts, hostsExist bool) (*contents, error) {
	main := k.secrets.main()
	switch {
	case main != nil && main.damage == nil, chosen != nil && !count.fitsNoHost(chosen):
		return chosen, nil
	case main != nil:
		return nil, NoAuthorityError{main.damage}
	case hostsExist:
		return nil, NoAuthorityError{missingError(k.secrets.namespace)}
	}
	authority, err := New(k.secrets.namespace)
	return &contents{authority: authority, record: record{Unused: true}}, err
}

// complete adds all that any Secret or this process knows, so that restoring an
// older Secret takes back no revocation and no name.
func (k *Keeper) complete(want contents, count hostCounts) contents {
	want.Unused, want.Revoked = count.unused(&want), k.secrets.revoked()
	main, known := k.candidates()
	if main != nil {
		want.names = main.names
	}
	for _, other := range known {
		want.Revoked, want.names = want.Revoked.with(other.Revoked), union(want.names, other.names)
		want.Unused = want.Unused && (other.Unused || other.authority.ID != want.authority.ID)
	}
	want.Gate = k.addresses(main, known, want.authority.ID)
	stable, _ := want.Gate.Names() // Nodes come and go, and would push the others out
	want.names = union(stable, want.names)
	want.names = want.names[:min(len(want.names), max(len(stable), maxNames))]
	return want
}

// certificateNames returns the names that the gate's certificate needs.
func (k *Keeper) certificateNames(c *contents) []string {
	_, nodes := c.Gate.Names()
	return slices.Sorted(slices.Values(union(address.Hosts(k.gate.URLs), c.names, nodes)))
}

// serve updates Trust. It comes before any write, which may fail.
func (k *Keeper) serve(want contents, count hostCounts) (err error) {
	before := k.Trust()
	next := &Trust{Authority: want.authority, GateURLs: want.Gate.URLs(), Revoked: want.Revoked, wanted: count.wanted(&want), anyHost: len(count) > 0, unused: want.Unused}
	if before != nil && bytes.Equal(before.PEM, next.PEM) && slices.Equal(k.certificateNames(k.serving), k.certificateNames(&want)) {
		if next.Gate = before.Gate; before.Revoked.equal(next.Revoked) && slices.Equal(before.GateURLs, next.GateURLs) &&
			before.wanted == next.wanted && before.anyHost == next.anyHost && before.unused == next.unused {
			next = before
		}
	} else if next.Gate, err = want.authority.IssueGate(k.certificateNames(&want)); err != nil {
		return err
	}
	if before != nil && before.ID != next.ID {
		slog.Warn("the gate now has another CA, as after a restore or a move", "was", before.ID, "is", next.ID)
	}
	k.serving = &want
	k.trust.Store(next)
	return nil
}

// mayPutBack leaves the Secret's place free for an operator who is restoring another.
func (k *Keeper) mayPutBack(ca *contents, count hostCounts) bool {
	if k.secrets.main() != nil {
		return true
	}
	if k.missingSince.IsZero() {
		k.missingSince = time.Now()
		slog.Warn("the CA's Secret was deleted", "secret", SecretName)
	}
	return !count.fitsNoHost(ca) && (!ca.Unused && count.wanted(ca) == ca.authority.ID || time.Since(k.missingSince) >= restoreTime)
}

func (k *Keeper) store(ctx context.Context, want contents, putBack bool) error {
	main := k.secrets.main()
	if main != nil {
		k.missingSince = time.Time{}
	}
	if _, moved := k.moved.Load(SecretName); moved || !putBack {
		return nil
	}
	displaces := main != nil && main.damage == nil && main.authority.ID != want.authority.ID
	if displaces { // its Hosts may be yet to come
		if err := k.storeCopy(ctx, main.contents); err != nil {
			return err
		}
	}
	if err := k.secrets.write(ctx, SecretName, want); err != nil {
		return errors.Join(err, k.storeCopy(ctx, want))
	}
	if !want.Unused && (main == nil || main.damage != nil || displaces) {
		slog.Warn("put back the CA that the Hosts need, since its Secret was missing, damaged or held another", "secret", SecretName, "ca", want.authority.ID)
	}
	k.advertisedTo = want.authority.ID
	return k.storeCopy(ctx, want)
}

func (k *Keeper) storeCopy(ctx context.Context, ca contents) error {
	name := ca.authority.copyName()
	if _, moved := k.moved.Load(name); moved || ca.Unused {
		return nil
	}
	if old := k.secrets.byName[name]; old != nil {
		ca.Revoked = ca.Revoked.with(old.Revoked)
	}
	err := k.secrets.write(ctx, name, ca)
	if apierrors.IsAlreadyExists(err) { // it may have lost its label
		if err = k.secrets.reread(ctx, name); err == nil {
			err = k.secrets.write(ctx, name, ca)
		}
	}
	return err
}
