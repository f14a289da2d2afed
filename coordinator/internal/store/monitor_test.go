package store

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
)

func TestOnlyAWatchThatKeepsFailingCounts(t *testing.T) {
	const grace = 30 * time.Second
	type step func(*health)
	fails := func(err error, seconds int) step {
		return func(h *health) {
			for range seconds {
				h.ended(err)
				time.Sleep(time.Second)
			}
		}
	}
	works := func(h *health) {
		source := watch.NewFake()
		h.follow(t.Context(), source)
		time.Sleep(time.Minute)
		source.Stop()
		synctest.Wait()
	}
	breaksAtOnce := func(h *health) {
		for range 40 {
			source := watch.NewFake()
			w := h.follow(t.Context(), source)
			source.Error(&apierrors.NewInternalError(errors.New("storage")).ErrStatus)
			<-w.ResultChan()
			w.Stop()
			time.Sleep(time.Second)
		}
	}
	quiet := func(*health) { time.Sleep(time.Hour) }
	down, noCRD := errors.New("connection refused"), apierrors.NewNotFound(schema.GroupResource{}, "")
	for name, tc := range map[string]struct {
		steps   []step
		failing bool
	}{
		"a blip":                         {[]step{fails(down, 25)}, false},
		"a blip, and no new try yet":     {[]step{fails(down, 25), quiet}, false},
		"two blips":                      {[]step{fails(down, 25), works, fails(down, 25)}, false},
		"an outage":                      {[]step{works, fails(down, 35)}, true},
		"an outage that has ended":       {[]step{fails(down, 35), works}, false},
		"a deleted CRD":                  {[]step{fails(down, 35), fails(noCRD, 35)}, false},
		"watches that open, and no more": {[]step{breaksAtOnce}, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			var h health
			for _, step := range tc.steps {
				step(&h)
			}
			if err := h.failingFor(grace); (err != nil) != tc.failing {
				t.Errorf("%s: got %v", name, err)
			}
		})
	}
}
