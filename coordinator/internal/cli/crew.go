package cli

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

// workersAtOnce spares the API server: a Host's check may list every Node.
const workersAtOnce = 8

// defaultStagger spaces the starts of hosts. A rack that starts at once can trip its breaker.
const defaultStagger = time.Second

// crew runs a command's action for many Hosts side by side. An action is written
// for one Host, and finds the crew in its context. It gives up its place while it
// waits, and its question is held until all the others have asked, too.
type crew struct {
	places    *semaphore.Weighted
	questions chan pendingQuestion
	starts    *rate.Limiter
}

type pendingQuestion struct {
	question
	answer chan error
}

type crewKey struct{}

// withCrew makes a crew for so many actions.
func withCrew(ctx context.Context, size int) (context.Context, *crew) {
	c := &crew{semaphore.NewWeighted(workersAtOnce), make(chan pendingQuestion, size), rate.NewLimiter(rate.Every(defaultStagger), 1)}
	return context.WithValue(ctx, crewKey{}, c), c
}

func crewOf(ctx context.Context) *crew {
	c, _ := ctx.Value(crewKey{}).(*crew)
	return c
}

// take outlasts an interrupt, which ends the actions that hold the places.
func (c *crew) take(places int64) { _ = c.places.Acquire(context.Background(), places) }

// each returns once act has ended for all. prompt puts the questions to the operator.
func (c *crew) each(act func(i int), prompt func([]question) error) {
	var actions sync.WaitGroup
	for i := range cap(c.questions) {
		c.take(1)
		actions.Go(func() {
			defer c.places.Release(1)
			act(i)
		})
	}
	go func() {
		actions.Wait()
		close(c.questions)
	}()
	for first := range c.questions {
		c.take(workersAtOnce)
		questions, answers := []question{first.question}, []chan error{first.answer}
		for len(c.questions) > 0 {
			next := <-c.questions
			questions, answers = append(questions, next.question), append(answers, next.answer)
		}
		err := prompt(questions)
		c.places.Release(workersAtOnce)
		for _, answer := range answers {
			answer <- err
		}
	}
}

func (c *crew) ask(q question) (err error) {
	answer := make(chan error, 1)
	c.questions <- pendingQuestion{q, answer}
	c.idle(func() { err = <-answer })
	return err
}

// awaitStart returns when the next host may be started. c may be nil.
func (c *crew) awaitStart(ctx context.Context) (err error) {
	if c != nil {
		c.idle(func() { err = c.starts.Wait(ctx) })
	}
	return err
}

// idle lets another action work during wait. c may be nil.
func (c *crew) idle(wait func()) {
	if c != nil {
		c.places.Release(1)
		defer c.take(1)
	}
	wait()
}
