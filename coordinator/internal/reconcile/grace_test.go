package reconcile

import (
	"fmt"
	"testing"
	"time"
)

func TestAnAbsenceStartsAnewWhenEtcdIsBack(t *testing.T) {
	b, now := grace{least: time.Second, longest: time.Hour}, time.Now()
	b.observe("h", now.Add(-time.Hour), true, false)
	for _, etcdDown := range []bool{false, true} {
		if b.observe("h", now, true, etcdDown) > 0 {
			t.Fatalf("an hour is brief, with etcd down: %t", etcdDown)
		}
	}
	if b.observe("h", now, true, false) <= 0 {
		t.Error("the agent got no time to connect after etcd's return")
	}
}

func TestGraceGrowsWithTheCrowdAndEnds(t *testing.T) {
	g, began := grace{least: time.Second, perHost: time.Second, longest: time.Minute}, time.Now()
	g.observe("first", began, true, false)
	if left := g.observe("first", began.Add(5*time.Second), true, false); left > 0 {
		t.Errorf("a host alone has %s left after 5s", left)
	}
	for i := range 100 {
		g.observe(fmt.Sprint(i), began, true, false)
	}
	if left := g.observe("first", began.Add(5*time.Second), true, false); left != 55*time.Second {
		t.Errorf("a host among 100 has %s left after 5s, want the rest of the minute", left)
	}
}
