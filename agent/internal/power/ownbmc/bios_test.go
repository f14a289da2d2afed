package ownbmc

import (
	"testing"
	"time"

	"github.com/hostlease/hostlease/lease"
)

// The error may name a new port each time, which would cost a write of the Host.
func TestAnUnreachableBMCIsNewsOfTheBIOSOnce(t *testing.T) {
	monitored(t, "right", func(r *rig) {
		r.status.Store(hangUp)
		news := r.WatchBIOS(lease.BIOSSettings{"A": "1"})
		if found := <-news; found.State != lease.BIOSFailing {
			r.Errorf("got %+v", found)
		}
		if r.after(time.Hour); len(news) > 0 {
			r.Errorf("it came again: %+v", <-news)
		}
		r.status.Store(0)
		if found := <-news; found.State != lease.BIOSUnsupported {
			r.Errorf("once it answers, got %+v", found)
		}
	})
}
