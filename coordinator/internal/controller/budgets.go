package controller

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/hostlease/hostlease/lease"
)

// What a host can make the coordinator write, by changing its report or by
// dropping its order. A Machine's whole life takes four statuses and one order.
const (
	statusInterval, statusBurst   = 2 * time.Second, 400
	orderByteRate, orderByteBurst = 64 << 10, 8 * lease.MaxBootstrapBytes
)

var errOrderBudget = errors.New("the agent has been sent its order too often without taking it")

// budgets keep one host from flooding the API server or filling etcd.
type budgets struct {
	mu     sync.Mutex
	byHost map[string]budget
}

type budget struct{ statuses, orderBytes *rate.Limiter }

func (b *budgets) of(host string) budget {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, known := b.byHost[host]; !known {
		b.byHost[host] = budget{rate.NewLimiter(rate.Every(statusInterval), statusBurst), rate.NewLimiter(orderByteRate, orderByteBurst)}
	}
	return b.byHost[host]
}

func (b *budgets) forget(host string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.byHost, host)
}
