package lease

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

func noise(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func TestAReaderCatchesUpWithAGrowingLog(t *testing.T) {
	for seed := range byte(20) {
		dice, all := rand.New(rand.NewPCG(uint64(seed), 0)), noise(seed, 2<<20)
		var host, reader Log
		ends := map[StepID]int{}
		fetch := func() {
			have := LogPositions{}
			have.Note(reader)
			reader = reader.Merge(page([]Log{host.Since(have)}, 1+dice.IntN(100<<10))[0])
		}
		for range 12 {
			id := StepID(fmt.Sprint(dice.IntN(3)))
			from := ends[id]
			ends[id] += dice.IntN(150 << 10)
			host = host.Merge(Log{Steps: []LogStep{{ID: id, Name: string(id), Offset: int64(from), Output: all[from:ends[id]]}}})
			if dice.IntN(3) == 0 {
				fetch()
			}
		}
		for fetch(); reader.Incomplete; {
			fetch()
		}
		for _, s := range reader.Steps {
			if end := ends[s.ID]; !bytes.Equal(s.Output, all[max(0, end-StepLogBytes):end]) {
				t.Errorf("seed %d: step %s has bytes %d to %d of %d, or others", seed, s.ID, s.Offset, s.End(), end)
			}
		}
	}
}

func TestTheLargestLogFitsASecretAndKeepsEachStep(t *testing.T) {
	var l Log
	for i, name := range append([]string{"provision hook", "bootstrap"}, slices.Repeat([]string{"deprovision hook"}, 20)...) {
		l = l.Merge(Log{Steps: []LogStep{{ID: StepID(fmt.Sprint(i)), Name: name, Output: noise(byte(i), StepLogBytes+1)}}})
	}
	packed, err := l.Pack()
	if err != nil || len(packed) > 1<<20 {
		t.Fatalf("it packs into %d bytes: %v", len(packed), err)
	}
	if l, err = UnpackLog(packed); err != nil {
		t.Fatal(err)
	}
	for _, s := range []LogStep{l.Steps[0], l.Steps[1], l.Steps[len(l.Steps)-1]} {
		if len(s.Output) != StepLogBytes {
			t.Errorf("the %s keeps %d bytes", s.Name, len(s.Output))
		}
	}
}

func TestUnpackLogReadsVersion1Alone(t *testing.T) {
	for text, want := range map[string]string{
		`{"version":1,"record":{"binding":"b","steps":[{"id":"s","name":"n","offset":1,"output":"aGk="}]}}`: "hi",
		`{"version":2,"record":{}}`:                        "version 2",
		`{"version":1,"record":{"steps":[{"offset":-1}]}}`: "malformed",
		strings.Repeat(" ", maxUnpackedBytes) + "{}":       "malformed",
	} {
		var packed bytes.Buffer
		zipper := gzip.NewWriter(&packed)
		fmt.Fprint(zipper, text)
		zipper.Close()
		l, err := UnpackLog(packed.Bytes())
		if err == nil && string(l.Steps[0].Output) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %+v, %v; want %q", text, l, err, want)
		}
	}
}

func TestOutputCrossesEtcdOnlySealed(t *testing.T) {
	r := newRig(t)
	const headline, message = "it failed", "it failed; its output ends:\nno route to host"
	output := noise(0, 100<<10)
	p, _ := r.join("h", "first")
	r.seen("h", "first")
	p.OfferLogs(func() []Log {
		return []Log{{Binding: "a", Tenant: Tenant{"other"}}, {Binding: "b", Steps: []LogStep{{ID: "s", Output: output}}}}
	}, "s")
	p.Publish(Report{Journal: "j", State: CleaningFailed, Message: message, Request: &RequestResult{ID: "r", Message: message}}, nil)

	for range 2 { // the second Mirror is that of a new coordinator
		var got *Report
		r.wait("the failure", func() bool { got = r.mirror.Agent("h").Report; return got != nil && got.State == CleaningFailed })
		if got.Message != message || got.Request.Message != message || got.Logs.Unstored != "s" {
			t.Errorf("the failure first shows as %+v", got)
		}
		r.useMirror(r.dial())
	}
	r.seen("h", message)

	var l Log
	for q := (LogQuery{Have: LogPositions{}}); l.Steps == nil || l.Incomplete; q.Have.Note(l) {
		news, err := r.mirror.Logs(r.Context(), "h", q)
		if r.must(err); len(news) != 1 {
			t.Fatalf("got %d logs, want the tenant's own", len(news))
		}
		l = l.Merge(news[0])
	}
	if !bytes.Equal(l.Steps[0].Output, output) {
		t.Error("the output has changed on its way")
	}
	_, err := r.mirror.Logs(r.Context(), "h", LogQuery{Stored: "s", Tenant: Tenant{"nobody"}})
	r.must(err)
	p.AwaitLogsStored(r.Context())

	var history strings.Builder
	client := r.dial()
	for revision := range r.stored(hostsPrefix).Header.Revision {
		past, err := client.Get(r.Context(), hostsPrefix, clientv3.WithPrefix(), clientv3.WithRev(revision+1))
		r.must(err)
		for _, kv := range past.Kvs {
			history.Write(kv.Value)
		}
	}
	if text := history.String(); strings.Contains(text, "no route") || !strings.Contains(text, headline) {
		t.Error("etcd's history has the output, or lacks the headline")
	}
}

// As do two coordinators, or a follower and the Mirror that needs a failure's output.
func TestAskersTakeTurnsAtASlowAgent(t *testing.T) {
	r := newRig(t)
	p, _ := r.join("h", "first")
	r.seen("h", "first")
	p.OfferLogs(func() []Log {
		pause(r.Context(), 700*time.Millisecond) // as once its allowance is spent
		return []Log{{Binding: "b"}}
	}, "")
	var askers sync.WaitGroup
	for range 3 {
		askers.Go(func() {
			if logs, err := r.mirror.Logs(r.Context(), "h", LogQuery{}); len(logs) != 1 {
				t.Errorf("got %v, %v", logs, err)
			}
		})
	}
	askers.Wait()
}

// A released coordinator stores none.
func TestALogThatNobodyStoresIsAwaitedOnce(t *testing.T) {
	p := NewPresence(nil, "h", testTTL)
	waits := func(limit time.Duration) bool {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		p.AwaitLogsStored(ctx)
		return ctx.Err() != nil
	}
	if p.OfferLogs(nil, "first"); !waits(50*time.Millisecond) || waits(patience/3) {
		t.Error("a failure must hold up one cleaning, and no later one")
	}
	if p.logs.status().Unstored != "first" {
		t.Error("it is no longer offered")
	}
}
