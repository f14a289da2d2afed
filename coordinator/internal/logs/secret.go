// Package logs brings a host's logs into Secrets in its Machine's namespace, so
// that Kubernetes' RBAC decides who reads them.
//
// 'host logs' leaves a [Request], and the [Collector] answers it once it has
// stored what the agent has. Unasked, it stores only the log of a failure.
package logs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/lease"
)

// logType tells our Secrets from others of the same name. A type never changes.
const logType corev1.SecretType = "hostlease.io/log"

const (
	// label is on the Secrets of logs and of requests. On a log its value is the Machine's name.
	label  = "hostlease.io/logs"
	logKey = "log.json.gz"
	// begunAnnotation is when a Secret got its present log.
	begunAnnotation = "hostlease.io/log-begun"
	// teamsAnnotation is on a Host, and lists the last other namespaces that got its logs.
	teamsAnnotation = "hostlease.io/logs-in"
)

var errNamespaceDeleted = errors.New("the namespace is deleted")

// Stored is a log in a Secret.
type Stored struct {
	lease.Log
	Namespace string
	// Begun is when its first part was stored. It is zero while the Secret has none.
	Begun time.Time

	secret *corev1.Secret
	// unusable is why the Secret must be left alone.
	unusable error
}

// secretName ends in a digit, so that Cluster API never takes it for a Cluster's, to be moved with it.
func secretName(host string, n int) string {
	const longest = 200
	if len(host) > longest {
		host = fmt.Sprintf("%s-%.8x", strings.TrimRight(host[:longest], ".-"), sha256.Sum256([]byte(host)))
	}
	return fmt.Sprintf("hostlease-logs-%s-%d", host, n)
}

// shelf is the fixed Secrets that a host has in one namespace. A new log takes the oldest's place.
type shelf []Stored

func readShelf(ctx context.Context, c client.Reader, namespace, host string) (shelf, error) {
	s := make(shelf, lease.KeptLogs)
	for n := range s {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: secretName(host, n)}}
		s[n] = Stored{Namespace: namespace, secret: secret}
		if err := c.Get(ctx, client.ObjectKeyFromObject(secret), secret); apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("read the logs in namespace %s: %w", namespace, err)
		}
		if err := s[n].unpack(); err != nil {
			s[n].unusable = fmt.Errorf("Secret %s in namespace %s: %w; move it out of the way", secret.Name, namespace, err)
		}
	}
	return s, nil
}

func (s *Stored) unpack() error {
	if s.secret.Type != logType {
		return errors.New("Hostlease did not make it, and needs its name for a log")
	}
	log, err := lease.UnpackLog(s.secret.Data[logKey])
	if err != nil {
		return err
	}
	begun, err := time.Parse(time.RFC3339Nano, s.secret.Annotations[begunAnnotation])
	if err == nil {
		s.Log, s.Begun = log, begun
	}
	return err
}

// Read returns a host's logs in a namespace, and why it passed over any Secret.
func Read(ctx context.Context, c client.Reader, namespace, host string) (logs []Stored, skipped []error, _ error) {
	s, err := readShelf(ctx, c, namespace, host)
	for _, stored := range s {
		if stored.unusable != nil {
			skipped = append(skipped, stored.unusable)
		} else if !stored.Begun.IsZero() {
			logs = append(logs, stored)
		}
	}
	return logs, skipped, err
}

func (s shelf) positions() lease.LogPositions {
	have := lease.LogPositions{}
	for _, stored := range s {
		have.Note(stored.Log)
	}
	return have
}

// take merges an agent's answer in memory, and returns the logs that now have a place.
func (s shelf) take(news []lease.Log) (placed []lease.Log, _ error) {
	var free []*Stored
	var obstacle error
	for n := range s {
		if s[n].unusable != nil {
			obstacle = s[n].unusable
		} else if !slices.ContainsFunc(news, s[n].holds) {
			free = append(free, &s[n])
		}
	}
	slices.SortFunc(free, func(a, b *Stored) int { return a.Begun.Compare(b.Begun) })
	now := time.Now()
	for i, log := range slices.Backward(news) { // where room is short, the latest gets it
		n := slices.IndexFunc(s, func(stored Stored) bool { return stored.holds(log) })
		switch {
		case n >= 0:
			s[n].Log = s[n].Merge(log)
		case len(free) > 0:
			free[0].Log, free[0].Begun = lease.Log{}.Merge(log), now
			free = free[1:]
		case i == len(news)-1:
			return nil, obstacle
		default:
			continue
		}
		placed = append(placed, log)
		now = s.of(log).Begun.Add(-time.Millisecond)
	}
	return placed, nil
}

// holds tells one cleaning of a free host from another by its steps.
func (s Stored) holds(l lease.Log) bool {
	shared := func(step lease.LogStep) bool {
		return slices.ContainsFunc(s.Steps, func(own lease.LogStep) bool { return own.ID == step.ID })
	}
	return !s.Begun.IsZero() && s.Binding == l.Binding && (l.Binding != "" || len(l.Steps) == 0 || slices.ContainsFunc(l.Steps, shared))
}

func (s shelf) of(l lease.Log) Stored {
	return s[slices.IndexFunc(s, func(stored Stored) bool { return stored.holds(l) })]
}

// save writes nothing if the Secret has it all. That goes with the Host, or else with its team's namespace.
func (s Stored) save(ctx context.Context, c client.Client, h *v1alpha1.Host) error {
	packed, err := s.Pack()
	if err != nil || s.Begun.IsZero() || slices.Equal(packed, s.secret.Data[logKey]) {
		return err
	}
	next := s.secret.DeepCopy()
	next.Type, next.Data = logType, map[string][]byte{logKey: packed}
	metav1.SetMetaDataLabel(&next.ObjectMeta, label, labelValue(s.Machine))
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, begunAnnotation, s.Begun.UTC().Format(time.RFC3339Nano))
	if next.ResourceVersion == "" {
		if s.Namespace == h.Namespace {
			next.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: string(binding.HostKind), Name: h.Name, UID: h.UID}}
		}
		if err = c.Create(ctx, next); apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return errNamespaceDeleted
		}
		return err
	}
	return c.Patch(ctx, next, client.MergeFromWithOptions(s.secret, client.MergeFromWithOptimisticLock{}))
}

// labelValue cuts a Machine's name to fit. The name is the agent's word, so it may be none.
func labelValue(machine string) string {
	value := strings.TrimRight(machine[:min(len(machine), validation.LabelValueMaxLength)], ".-")
	if len(validation.IsValidLabelValue(value)) > 0 {
		return ""
	}
	return value
}

// TenantOf is the namespace of the Host's Machine, or else of its last, which is its agent's word.
func TenantOf(h *v1alpha1.Host) string {
	if m := binding.MachineOf(h); m.Namespace != "" {
		return m.Namespace
	}
	if known := h.Spec.LastKnown; known != nil && known.LastTenant != nil && len(validation.IsDNS1123Label(known.LastTenant.Namespace)) == 0 {
		return known.LastTenant.Namespace
	}
	return h.Namespace
}

// Namespaces lists those that may have the Host's latest logs.
func Namespaces(h *v1alpha1.Host) []string {
	all := append(strings.Fields(h.Annotations[teamsAnnotation]), TenantOf(h), h.Namespace)
	return slices.Compact(slices.Sorted(slices.Values(all)))
}
