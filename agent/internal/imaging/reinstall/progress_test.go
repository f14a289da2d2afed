package reinstall

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// watchdog notes the longest time that it went unfed.
type watchdog struct {
	fed    time.Time
	hunger time.Duration
}

func (w *watchdog) Write(p []byte) (int, error) {
	w.fed, w.hunger = time.Now(), max(w.hunger, time.Since(w.fed))
	return len(p), nil
}

// The clock is synctest's.
func TestTheWatchdogIsFedOnlyWhileTheWriteGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const slowStep, count = stallLimit - time.Second, 200
		child, own, began := make(heartbeat, 1), make(heartbeat, 1), time.Now()
		dog := &watchdog{fed: began}
		go func() {
			for range count {
				time.Sleep(slowStep)
				child.beat()
			}
		}()
		starved := make(chan struct{})
		go func() {
			own.feed(dog)
			close(starved)
		}()
		err := child.await(nil, stallLimit, own)
		hung := began.Add(count * slowStep)
		if err == nil || time.Since(hung) != stallLimit {
			t.Errorf("got %v %s after the last step", err, time.Since(hung))
		}
		select {
		case <-starved:
		case <-time.After(time.Hour):
			t.Fatal("the watchdog is still fed")
		}
		if last := dog.fed.Sub(hung); dog.hunger > time.Second || last <= stallLimit || last > starveLimit+time.Second {
			t.Errorf("it went hungry for %s, and was last fed %s after the last step", dog.hunger, last)
		}
	})
}

func TestHowAChildEnds(t *testing.T) {
	for script, tc := range map[string]struct {
		limit time.Duration
		want  string
	}{
		"printf .. >&3":               {time.Hour, "<nil>"},
		"echo it is busy; exit 1":     {time.Hour, "it is busy"},
		"kill -KILL $$":               {time.Hour, "killed"},
		"printf . >&3; kill -STOP $$": {time.Millisecond, "no progress"},
	} {
		if got := fmt.Sprint(supervise(exec.Command("sh", "-ec", script), tc.limit, make(heartbeat, 1))); !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q, want %q", script, got, tc.want)
		}
	}
}

func TestAChildsStepsAreProgress(t *testing.T) {
	// The child takes steps until its input ends.
	child, progress, done := exec.Command("sh", "-ec", "while read step; do printf . >&3; done"), make(heartbeat, 1), make(chan error)
	input, err := child.StdinPipe()
	must(t, err)
	go func() { done <- supervise(child, time.Hour, progress) }()
	<-progress // its start
	for range 3 {
		fmt.Fprintln(input)
		<-progress
	}
	must(t, input.Close())
	must(t, <-done)
}
