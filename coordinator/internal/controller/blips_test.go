package controller

import (
	"testing"
	"time"
)

func TestBlipStartsAnewWhenEtcdIsBack(t *testing.T) {
	b := newBlips(time.Hour)
	b.since["h"] = absence{began: time.Now().Add(-time.Hour)}
	for _, etcdDown := range []bool{false, true} {
		if blip, _ := b.observe("h", true, etcdDown); blip {
			t.Fatalf("an hour is a blip, with etcd down: %t", etcdDown)
		}
	}
	if blip, _ := b.observe("h", true, false); !blip {
		t.Error("the agent got no time to connect after etcd's return")
	}
}
