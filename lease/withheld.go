package lease

import (
	"context"
	"crypto/rand"
	"regexp"
	"strings"
	"time"
)

// A failure's message ends with a program's output, which etcd must not hold in the
// clear. A Presence leaves it out of the report, and each Mirror asks for it and puts it back.

// withheld has those of a report's messages that quote output, in full.
type withheld struct {
	// ID is random, and changes with the rest.
	ID      string `json:"id"`
	Message string `json:"message,omitempty"`
	Request string `json:"request,omitempty"`
}

var leadsToOutput = regexp.MustCompile(`; [^;]* ends:\z`)

// Headline returns a message without the output that it quotes.
func Headline(message string) string {
	first, _, _ := strings.Cut(message, "\n")
	return leadsToOutput.ReplaceAllString(first, "")
}

// takeFrom leaves r without output, and keeps that.
func (w *withheld) takeFrom(r *Report) {
	take := func(message *string) string {
		full := Message(*message, MaxMessageBytes)
		if !strings.Contains(full, "\n") {
			return ""
		}
		*message = Headline(full)
		return full
	}
	next := withheld{ID: w.ID, Message: take(&r.Message)}
	if r.Request != nil {
		r.Request = new(*r.Request)
		next.Request = take(&r.Request.Message)
	}
	if next.Message+next.Request == "" {
		next.ID = ""
	} else if next != *w {
		next.ID = rand.Text()
	}
	*w = next
}

func (w withheld) putInto(r Report) *Report {
	if w.Message != "" {
		r.Message = w.Message
	}
	if w.Request != "" && r.Request != nil {
		r.Request = new(*r.Request)
		r.Request.Message = w.Request
	}
	return &r
}

// retrieval is a Mirror's quest for what one host's report withholds.
type retrieval struct {
	withheld
	stop context.CancelFunc
	// before is shown in the report's place until the first try ends, since a
	// Machine's failure is written only once. To a reader the Mirror merely lags.
	before *stored[Report]
}

// shownReport needs the lock.
func (m *Mirror) shownReport(host string, h *hostRecords) stored[Report] {
	r, shown := m.retrievals[host], h.report
	switch {
	case r == nil:
	case r.before != nil:
		return *r.before
	case shown.record != nil:
		shown.record = r.putInto(*shown.record)
	}
	return shown
}

// retrieve takes in a host's new report, which may be nil. It needs the lock.
func (m *Mirror) retrieve(host string, report *Report, before stored[Report]) {
	id := ""
	if report != nil && report.Logs != nil {
		id = report.Logs.Withheld
	}
	if old := m.retrievals[host]; old != nil && old.ID == id {
		return
	} else if old != nil {
		old.stop()
		delete(m.retrievals, host)
	}
	if id != "" {
		ctx, stop := context.WithCancel(m.client.Ctx())
		r := &retrieval{withheld: withheld{ID: id}, stop: stop, before: &before}
		m.retrievals[host] = r
		go m.runRetrieval(ctx, host, r)
	}
}

func (m *Mirror) runRetrieval(ctx context.Context, host string, r *retrieval) {
	for delay := time.Second; ctx.Err() == nil; delay = min(2*delay, time.Minute) {
		answer, err := m.ask(ctx, host, nil)
		got := answer.Withheld
		if err == nil && got.ID != r.ID && delay == time.Second { // a newer report is on its way
			pause(ctx, delay)
			continue
		}
		m.mu.Lock()
		done := err == nil && got.ID == r.ID
		if r.before = nil; done {
			r.Message, r.Request = Message(got.Message, MaxMessageBytes), Message(got.Request, MaxMessageBytes)
		}
		m.mu.Unlock()
		if m.config.OnChange(host); done {
			return
		}
		pause(ctx, delay)
	}
}
