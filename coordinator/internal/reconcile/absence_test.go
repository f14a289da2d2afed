package reconcile

import (
	"testing"
	"time"
)

func TestAnAbsenceStartsAnewWhenEtcdIsBack(t *testing.T) {
	b, now := absences{longest: time.Hour}, time.Now()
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
