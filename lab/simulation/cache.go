//go:build simulation

package simulation

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	errLost     = errors.New("the API server does not answer")
	errConflict = apierrors.NewConflict(schema.GroupResource{}, "", errors.New("the object has changed"))
)

// cache is a coordinator's copy of a table. Like the real store it shows its
// own writes and uncached reads ahead of its watch.
type cache[T any] struct {
	owner            *coordinator
	table            *table[T]
	watch            *actor
	changed          func(slot int, before, after *T)
	seen             int
	watched, objects [slots]*T
	// known is, for each object, how much of the log is older than it.
	known [slots]int
}

func (c *cache[T]) wire(owner *coordinator, t *table[T], changed func(slot int, before, after *T)) {
	c.owner, c.table, c.changed, c.watch = owner, t, changed, owner.newActor(c.deliver)
	t.watches = append(t.watches, c.watch)
}

func (c *cache[T]) deliver() {
	if c.seen == len(c.table.log) {
		return
	}
	next := c.table.log[c.seen]
	before := c.watched[next.slot]
	c.watched[next.slot] = next.object
	if c.seen++; c.seen > c.known[next.slot] {
		c.objects[next.slot] = next.object
	}
	if c.changed(next.slot, before, next.object); c.seen < len(c.table.log) {
		c.watch.wake()
	}
}

func (c *cache[T]) list() {
	c.watched, c.objects, c.seen, c.known = c.table.now, c.table.now, len(c.table.log), [slots]int{}
	for slot, o := range c.objects {
		if o != nil {
			c.changed(slot, nil, o)
		}
	}
}

func (c *cache[T]) get(name string) *T {
	if name == "" {
		return nil
	}
	return c.objects[slotOf(name)]
}

// refresh takes in what the API server has. An absence has no resourceVersion, so the watch may undo it for a while.
func (c *cache[T]) refresh(slot int) *T {
	if c.objects[slot] = c.table.now[slot]; c.objects[slot] != nil {
		c.known[slot] = len(c.table.log)
	}
	return c.objects[slot]
}

func (c *cache[T]) read(slot int, kind, name string) (*T, error) {
	if !c.owner.current.yield() {
		return nil, errLost
	}
	c.owner.note(c.owner.name, "reads", kind, name)
	return c.refresh(slot), nil
}

// patch writes, provided that the object is as it was seen.
func (c *cache[T]) patch(slot int, name string, seen *T, apply func(slot int)) (*T, error) {
	if err := c.owner.write(name, func() bool { return c.table.now[slot] == seen }, func() { apply(slot) }); err != nil {
		return nil, err
	}
	return c.refresh(slot), nil
}

// write makes a call to Kubernetes that has a precondition.
func (c *coordinator) write(name string, holds func() bool, apply func()) error {
	switch {
	case !c.current.yield():
		return errLost
	case !holds():
		c.note(c.name, "meets a conflict on", name)
		return errConflict
	case c.flaky == 0:
		apply()
		return nil
	}
	if c.flaky--; c.oneIn(2) {
		c.note(c.name, "writes", name, "and loses the reply")
		apply()
	}
	return errLost
}
