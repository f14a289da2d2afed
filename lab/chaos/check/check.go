// Package check holds a history to the promises of docs/architecture.md. It
// does no I/O, and shares no code with the decisions that it checks.
package check

import (
	"fmt"
	"time"

	"github.com/hostlease/hostlease/lab/chaos/history"
)

// Promise names one of the promises.
type Promise string

// The promises, in their order.
const (
	OneToOne            Promise = "one to one"
	RecordFirst         Promise = "record first"
	OnlyAnOrderDestroys Promise = "only an order destroys"
	DeletionEnds        Promise = "deletion ends"
	CleanBeforeReuse    Promise = "clean before reuse"
	FencedMeansSeen     Promise = "fenced means seen"
	SpeaksForItself     Promise = "a host speaks for itself alone"
	EtcdIsDisposable    Promise = "etcd is disposable"
	CleaningHasBounds   Promise = "cleaning has bounds"
	OnlyWhatWasGranted  Promise = "a team gets what it was granted"
)

var checks = []struct {
	promise Promise
	run     func(*history.History, report)
}{
	{OneToOne, oneToOne},
	{RecordFirst, recordFirst},
	{OnlyAnOrderDestroys, onlyAnOrderDestroys},
	{DeletionEnds, deletionEnds},
	{CleanBeforeReuse, cleanBeforeReuse},
	{FencedMeansSeen, fencedMeansSeen},
	{SpeaksForItself, speaksForItself},
	{EtcdIsDisposable, etcdIsDisposable},
	{CleaningHasBounds, cleaningHasBounds},
	{OnlyWhatWasGranted, onlyWhatWasGranted},
}

// Violation is a broken promise.
type Violation struct {
	Promise Promise
	At      time.Time
	What    string
}

func (v Violation) String() string {
	return fmt.Sprintf("broken promise, %s: at %s, %s", v.Promise, v.At.UTC().Format("15:04:05.000"), v.What)
}

type report func(at time.Time, format string, args ...any)

// All runs every check on the history of a whole run.
func All(h *history.History) []Violation {
	var found []Violation
	for _, c := range checks {
		c.run(h, func(at time.Time, format string, args ...any) {
			found = append(found, Violation{c.promise, at, fmt.Sprintf(format, args...)})
		})
	}
	return found
}
