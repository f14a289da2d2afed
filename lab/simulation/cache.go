//go:build simulation

package simulation

// cache is a coordinator's copy of a table. Like the real store it shows its
// own writes and uncached reads ahead of its watch.
type cache[T any] struct {
	table            *table[T]
	watch            *actor
	seen             int
	watched, objects [slots]*T
	// known is, for each object, how much of the log is older than it.
	known [slots]int
}

// wire has each change that the watch delivers passed on, with the object before it.
func (c *cache[T]) wire(w *World, t *table[T], changed func(slot int, before, after *T)) {
	c.table = t
	c.watch = w.newActor(func() {
		if c.seen == len(t.log) {
			return
		}
		next := t.log[c.seen]
		before := c.watched[next.slot]
		c.watched[next.slot] = next.object
		if c.seen++; c.seen > c.known[next.slot] {
			c.objects[next.slot] = next.object
		}
		if changed(next.slot, before, next.object); c.seen < len(t.log) {
			c.watch.wake()
		}
	})
}

func (c *cache[T]) list() {
	c.watched, c.objects, c.seen, c.known = c.table.now, c.table.now, len(c.table.log), [slots]int{}
}

// read is uncached. An absence has no resourceVersion, so the watch may undo it for a while.
func (c *cache[T]) read(slot int) *T {
	if c.objects[slot] = c.table.now[slot]; c.objects[slot] != nil {
		c.known[slot] = len(c.table.log)
	}
	return c.objects[slot]
}
