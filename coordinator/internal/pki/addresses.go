package pki

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/internal/address"
)

// Gate is what a coordinator knows of its own gate's addresses.
type Gate struct {
	URLs []string
	// Given says that an operator named the URLs, which are then remembered.
	Given bool
	// Discovers says that Keeper.Discovered will be called.
	Discovers bool
}

// Discovered tells the Keeper where Services lead to the gate.
func (k *Keeper) Discovered(f *address.Found) {
	k.found.Store(f)
	k.Wake()
}

// EnforceURLs has this coordinator's URLs replace any others from now on, such as those that
// a move or a restore brings. Only one coordinator may call it.
func (k *Keeper) EnforceURLs() {
	k.enforcesURLs.Store(true)
	k.Wake()
}

// addresses completes the stored ones. A coordinator that does not enforce its URLs says them
// once for each Authority, or coordinators with different URLs would never stop writing.
func (k *Keeper) addresses(main *contents, known []*contents, authority string) (book address.Book) {
	if main != nil {
		book = main.Gate
	} else if len(known) > 0 {
		book = known[0].Gate
	}
	for _, other := range known {
		book = book.With(other.Gate)
	}
	first := k.advertisedTo != authority || main == nil || main.authority.ID != authority
	if first || k.enforcesURLs.Load() || len(book.Advertised) == 0 {
		if book.Advertised = k.gate.URLs; k.gate.Given && first {
			book = book.Remember(k.gate.URLs)
		}
		if !k.gate.Discovers && (first || k.enforcesURLs.Load()) {
			book = book.Update(&address.Found{}, time.Now())
		}
	}
	if found := k.found.Load(); found != nil {
		book = book.Update(found, time.Now())
	}
	return book
}

// addresses returns the main Secret's, with what the copies add.
func (all secrets) addresses() address.Book {
	book := all.main().Gate
	for _, name := range slices.Sorted(maps.Keys(all.byName)) {
		book = book.With(all.byName[name].Gate)
	}
	return book
}

// EditAddresses changes the gate's addresses beside the Authority and its copies.
func EditAddresses(ctx context.Context, c client.Client, namespace string, edit func(address.Book) (address.Book, error)) error {
	return retry.OnError(conflictBackoff, raced, func() error {
		all, err := readSecrets(ctx, c, namespace)
		switch {
		case err != nil:
			return fmt.Errorf("read the CA's Secret: %w", err)
		case all.main() == nil:
			return fmt.Errorf("the CA's Secret %s/%s %w", namespace, SecretName, ErrMissing)
		case all.main().damage != nil:
			return all.main().damage
		}
		book, err := edit(all.addresses())
		if err != nil {
			return err
		}
		return all.writeEach(ctx, func(want *contents) { want.Gate = want.Gate.With(address.Book{Entries: book.Entries}) })
	})
}
