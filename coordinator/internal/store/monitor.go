package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Monitor is a client that knows how the watches of the Stores that use it fare.
type Monitor struct {
	client.WithWatch
	// GracePeriod is how long a watch must keep failing before Err tells of it.
	GracePeriod time.Duration

	mu      sync.Mutex
	watches map[schema.GroupKind]*health
}

// Err names each kind, but for the optional ones, whose watch keeps failing.
func (m *Monitor) Err(optional []schema.GroupKind) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var errs []error
	for kind, h := range m.watches {
		if err := h.failingFor(m.GracePeriod); err != nil && !slices.Contains(optional, kind) {
			errs = append(errs, fmt.Errorf("the watch of %s keeps failing: %w; check the API server, and the coordinator's permissions", kind, err))
		}
	}
	slices.SortFunc(errs, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return errors.Join(errs...)
}

func (m *Monitor) add(o client.Object, h *health) {
	kind, _ := m.GroupVersionKindFor(o) // the watch of an unknown type fails, and says so
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.watches == nil {
		m.watches = map[schema.GroupKind]*health{}
	}
	m.watches[kind.GroupKind()] = h
}

const (
	// minWatchTime is how long a watch must last to count as working. A kind that the
	// API server cannot read from its storage gets a watch that fails at once.
	minWatchTime = time.Second
	// An informer's own pause grows to a minute, and would add that to each outage.
	firstPause, longestPause = 500 * time.Millisecond, 4 * time.Second
	// maxLogged bounds the memory for errors whose text is never the same.
	maxLogged = 100
)

// health follows one Store's lists and watches.
type health struct {
	// kind is for the log.
	kind string

	mu sync.Mutex
	// err is the latest of a run of failures, which lasted from first to last.
	err         error
	first, last time.Time
	// logged has the causes of that run that are in the log.
	logged sets.Set[string]
	// opened is when the watch began, and zero if there is none.
	opened time.Time
}

func (h *health) failingFor(grace time.Duration) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.working() || h.last.Sub(h.first) < grace {
		return nil
	}
	return h.err
}

func (h *health) working() bool { return !h.opened.IsZero() && time.Since(h.opened) >= minWatchTime }

// ended takes in the end of a call or of a watch. err is nil if it did not fail.
func (h *health) ended(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.working() || Absent(err) {
		h.err = nil
	}
	h.opened = time.Time{}
	if err == nil || errors.Is(err, context.Canceled) || Absent(err) || apierrors.IsResourceExpired(err) {
		return
	}
	if h.last = time.Now(); h.err == nil {
		h.first, h.logged = h.last, sets.New[string]()
	}
	h.err = err
	if cause := causeOf(err); !h.logged.Has(cause) {
		if h.logged.Len() >= maxLogged {
			h.logged.Clear()
		}
		h.logged.Insert(cause)
		slog.Warn("a list or watch failed, and is tried again", "kind", h.kind, "error", err)
	}
}

// causeOf leaves out what differs with each try: the query, and the local port.
func causeOf(err error) string {
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Err.Error()
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err.Error()
	}
	return err.Error()
}

// call repeats a list or the start of a watch while the informer could only do the same.
func (h *health) call(ctx context.Context, request func() error) error {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := request()
		if h.ended(err); !unreachable(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// unreachable says that the API server gave no answer, or does not let us in.
func unreachable(err error) bool {
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return err != nil && !Absent(err)
	}
	return slices.Contains([]int32{http.StatusUnauthorized, http.StatusForbidden, http.StatusBadGateway, http.StatusServiceUnavailable}, answer.Status().Code)
}

// follow passes a watch on, and notes how it ends.
func (h *health) follow(ctx context.Context, source watch.Interface) watch.Interface {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.opened = time.Now()
	events := make(chan watch.Event)
	passed := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer source.Stop()
		for {
			select {
			case <-passed.StopChan():
				return
			case e, open := <-source.ResultChan():
				if !open {
					h.ended(nil)
					return
				}
				if e.Type == watch.Error && ctx.Err() == nil { // our own end is no failure
					h.ended(apierrors.FromObject(e.Object))
				}
				select {
				case events <- e:
				case <-passed.StopChan():
				}
			}
		}
	}()
	return passed
}
