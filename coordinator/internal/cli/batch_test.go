package cli

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

func TestCrewAsksOnceAndWaitsSideBySide(t *testing.T) {
	for _, answer := range []error{nil, errors.New("no")} {
		synctest.Test(t, func(t *testing.T) {
			const hosts, refused, wait = 1000, 100, time.Minute
			var working, ordered atomic.Int32
			var prompts []int
			_, crew := withCrew(t.Context(), hosts)
			start := time.Now()
			crew.each(func(i int) {
				if working.Add(1) > workersAtOnce {
					t.Error("too many work at once")
				}
				time.Sleep(time.Millisecond)
				if working.Add(-1); i%(hosts/refused) != 0 && crew.ask(question{}) == nil {
					ordered.Add(1)
					crew.idle(func() { time.Sleep(wait) })
				}
			}, func(questions []question) error {
				prompts = append(prompts, len(questions))
				return answer
			})
			want := int32(hosts - refused)
			if answer != nil {
				want = 0
			}
			if !slices.Equal(prompts, []int{hosts - refused}) || ordered.Load() != want || time.Since(start) >= 2*wait {
				t.Errorf("answer %v: prompts of %v questions, and %d orders in %s", answer, prompts, ordered.Load(), time.Since(start))
			}
		})
	}
}

func TestCrewStaggersStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, crew := withCrew(t.Context(), 20)
		start, after := time.Now(), make([]time.Duration, 20)
		crew.each(func(i int) {
			if err := crew.awaitStart(ctx); err != nil {
				t.Error(err)
			}
			after[i] = time.Since(start).Round(time.Millisecond)
		}, nil)
		slices.Sort(after)
		for i, got := range after {
			if want := time.Duration(i) * defaultStagger; got != want {
				t.Errorf("start %d came after %s, want %s", i, got, want)
			}
		}
	})
}

func TestSelectorIsRefusedOrSelectsByALabel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"", " ", "\t", "\r\n", "\x00", ",", "=", "!", "rack", "r1", " in ", "(", ")"}
	for range 5000 {
		var text strings.Builder
		for range random.IntN(5) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		var s selectorFlag
		if err := s.Set(text.String()); s.given() != (err == nil) || err == nil && (s.String() == "" || s.Set("a=b") == nil) {
			t.Fatalf("%q gives the selector %q, and %v", text.String(), s.String(), err)
		}
	}
}

func TestMayRunNode(t *testing.T) {
	clean := &v1alpha1.Offer{}
	for name, tc := range map[string]struct {
		host v1alpha1.Host
		want bool
	}{
		"a clean, free host":          {v1alpha1.Host{Status: v1alpha1.HostStatus{Phase: v1alpha1.PhaseAvailable, Offer: clean}}, false},
		"bound since its last status": {v1alpha1.Host{Spec: v1alpha1.HostSpec{Binding: &v1alpha1.Binding{}}, Status: v1alpha1.HostStatus{Phase: v1alpha1.PhaseAvailable, Offer: clean}}, true},
		"a Node has its name":         {v1alpha1.Host{Status: v1alpha1.HostStatus{Phase: v1alpha1.PhaseInUse, Offer: clean}}, true},
		"silent since it was clean":   {v1alpha1.Host{Status: v1alpha1.HostStatus{Phase: v1alpha1.PhaseEnrolled, Offer: clean}}, true},
		"nothing is known":            {v1alpha1.Host{}, true},
	} {
		if got := mayRunNode(&tc.host); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
