package lease

import (
	"errors"
	"slices"
	"time"
)

// The longest rests of an address. A gate with another CA may be about to take up the host's.
const refusedRest, foreignRest = time.Minute, 15 * time.Second

// pace spares the gate the handshakes of hosts that it keeps refusing.
// An address where no gate answers gets no rest.
type pace struct {
	urls []string
	// since is when the address in use began to refuse the host.
	since time.Time
	next  map[string]time.Time
}

// due returns those of urls that have rested. fault is that of the address in use.
func (p *pace) due(urls []string, fault error, now time.Time) []string {
	if !slices.Equal(urls, p.urls) {
		*p = pace{urls: urls}
	}
	if p.since.IsZero() && isRefusal(fault) {
		p.since, p.next = now, map[string]time.Time{}
	}
	return slices.DeleteFunc(slices.Clone(urls), func(url string) bool { return now.Before(p.next[url]) })
}

// rest grows with the refusal's age, so that a move, which begins with one, is followed quickly.
func (p *pace) rest(answer Answer, now time.Time) {
	if p.since.IsZero() || !isRefusal(answer.Err) {
		return
	}
	longest := refusedRest
	if _, foreign := errors.AsType[foreignCA](answer.Err); foreign {
		longest = foreignRest
	}
	p.next[answer.URL] = now.Add(about(min(firstSearchPause+now.Sub(p.since)/4, longest)))
}
