package lease

import (
	"errors"
	"slices"
	"time"
)

// The longest delays before an address is tried again. A gate with another CA may be about to take up the host's.
const refusedDelay, foreignDelay = time.Minute, 15 * time.Second

// throttle spares the gate the handshakes of hosts that it keeps refusing.
// An address where no gate answers is not delayed.
type throttle struct {
	urls []string
	// since is when the address in use began to refuse the host.
	since time.Time
	next  map[string]time.Time
}

// due returns those of urls that may be tried. fault is that of the address in use.
func (t *throttle) due(urls []string, fault error, now time.Time) []string {
	if !slices.Equal(urls, t.urls) {
		*t = throttle{urls: urls}
	}
	if t.since.IsZero() && isRefusal(fault) {
		t.since, t.next = now, map[string]time.Time{}
	}
	return slices.DeleteFunc(slices.Clone(urls), func(url string) bool { return now.Before(t.next[url]) })
}

// postpone sets a delay that grows with the refusal's age, so that a move, which begins with one, is followed quickly.
func (t *throttle) postpone(answer Answer, now time.Time) {
	if t.since.IsZero() || !isRefusal(answer.Err) {
		return
	}
	longest := refusedDelay
	if _, foreign := errors.AsType[foreignCA](answer.Err); foreign {
		longest = foreignDelay
	}
	t.next[answer.URL] = now.Add(about(min(firstSearchPause+now.Sub(t.since)/4, longest)))
}
