package node

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hostlease/hostlease/coordinator/internal/binding"
)

// Subscribers is Find the other way round: it leads from a Node to whoever looks
// for it. The zero value is ready.
type Subscribers struct {
	mu    sync.Mutex
	keys  map[binding.Key][]indexKey
	byKey map[indexKey]sets.Set[binding.Key]
}

// Set replaces the Server whose Node a subscriber looks for. The zero Server
// ends the subscription. Call it before Find, or a change could go unheard.
func (s *Subscribers) Set(subscriber binding.Key, server binding.Server) {
	keys := keysOfServer(server)
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Equal(keys, s.keys[subscriber]) {
		return
	}
	if s.keys == nil {
		s.keys, s.byKey = map[binding.Key][]indexKey{}, map[indexKey]sets.Set[binding.Key]{}
	}
	for _, k := range s.keys[subscriber] {
		if delete(s.byKey[k], subscriber); len(s.byKey[k]) == 0 {
			delete(s.byKey, k)
		}
	}
	delete(s.keys, subscriber)
	for _, k := range keys {
		if s.byKey[k] == nil {
			s.byKey[k] = sets.New[binding.Key]()
		}
		s.byKey[k].Insert(subscriber)
		s.keys[subscriber] = keys
	}
}

// Of returns the subscribers whom a change to n may concern.
func (s *Subscribers) Of(n *corev1.Node) []binding.Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := sets.New[binding.Key]()
	for _, k := range keysOfNode(n) {
		maps.Copy(found, s.byKey[k])
	}
	return found.UnsortedList()
}
