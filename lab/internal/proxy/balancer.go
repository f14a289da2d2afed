package proxy

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
)

// Balancer gives several gates one address, as a Service does. Each connection
// goes to the first backend that accepts it.
type Balancer struct {
	listener net.Listener
	wire     sync.RWMutex // locked while no byte may pass

	mu       sync.Mutex
	backends []backend
}

type backend struct {
	address string
	removed context.Context
	remove  context.CancelFunc
}

// Balance listens on address.
func Balance(address string) (*Balancer, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	b := &Balancer{listener: listener}
	go func() {
		for {
			down, err := listener.Accept()
			if err != nil {
				return
			}
			go b.serve(down)
		}
	}()
	return b, nil
}

// Add puts a backend last in line.
func (b *Balancer) Add(address string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	added := backend{address: address}
	added.removed, added.remove = context.WithCancel(context.Background())
	b.backends = append(b.backends, added)
}

// Remove takes a backend out, and drops its connections.
func (b *Balancer) Remove(address string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.IndexFunc(b.backends, func(to backend) bool { return to.address == address }); i >= 0 {
		b.backends[i].remove()
		b.backends = slices.Delete(b.backends, i, i+1)
	}
}

// Address is where it listens.
func (b *Balancer) Address() string { return b.listener.Addr().String() }

// Partition holds back every byte, both ways and in silence, until heal.
func (b *Balancer) Partition() (heal func()) {
	b.wire.Lock()
	return b.wire.Unlock
}

// Close stops listening. A connection ends with either of its programs.
func (b *Balancer) Close() { b.listener.Close() }

func (b *Balancer) serve(down net.Conn) {
	defer down.Close()
	b.mu.Lock()
	backends := slices.Clone(b.backends)
	b.mu.Unlock()
	for _, to := range backends {
		if up, err := net.Dial("tcp", to.address); err == nil {
			b.join(to.removed, down, up)
			return
		}
	}
}

func (b *Balancer) join(ctx context.Context, down, up net.Conn) {
	defer context.AfterFunc(ctx, func() { up.Close() })()
	go func() {
		defer up.Close()
		_, _ = io.Copy(up, wired{down, &b.wire}) // each end sees its own errors
	}()
	_, _ = io.Copy(down, wired{up, &b.wire})
}

// wired passes on what it has read once the wire is free.
type wired struct {
	from io.Reader
	wire *sync.RWMutex
}

func (w wired) Read(buffer []byte) (int, error) {
	n, err := w.from.Read(buffer)
	w.wire.RLock()
	defer w.wire.RUnlock()
	return n, err
}
