package controller

import (
	"cmp"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// newQueue has namespaces take turns, so that none waits behind another's Machines.
func (c *Controller) newQueue() workqueue.TypedRateLimitingInterface[binding.Key] {
	order := &turns{namespaceOf: c.namespaceOf, lines: map[string][]binding.Key{}}
	plain := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[binding.Key]{Queue: order})
	return workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[binding.Key](10*time.Millisecond, 10*time.Second),
		workqueue.TypedRateLimitingQueueConfig[binding.Key]{
			DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[binding.Key]{Queue: plain}),
		})
}

// namespaceOf counts the work on a bound Host as that of its Machine's namespace.
func (c *Controller) namespaceOf(k binding.Key) string {
	if k.Kind != binding.HostKind {
		return k.Namespace
	}
	return cmp.Or(tenantOf(c.hosts.Get(k.Name)), k.Namespace)
}

// turns implements [workqueue.Queue], with a line for each namespace.
type turns struct {
	namespaceOf func(binding.Key) string
	lines       map[string][]binding.Key
	// next has the namespaces with a line, in the order of their turns.
	next   []string
	length int
}

func (*turns) Touch(binding.Key) {}
func (q *turns) Len() int        { return q.length }

func (q *turns) Push(k binding.Key) {
	namespace := q.namespaceOf(k)
	if len(q.lines[namespace]) == 0 {
		q.next = append(q.next, namespace)
	}
	q.lines[namespace] = append(q.lines[namespace], k)
	q.length++
}

func (q *turns) Pop() binding.Key {
	namespace := q.next[0]
	line := q.lines[namespace]
	if q.next = q.next[1:]; len(line) == 1 {
		delete(q.lines, namespace)
	} else {
		q.lines[namespace], q.next = line[1:], append(q.next, namespace)
	}
	q.length--
	return line[0]
}
