package apply

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/trust"
)

var selectedCA = regexp.MustCompile(`(?m)^[^#!\s]`)

// trustStore is nil if the data leaves it alone.
func (w *work) trustStore() (*trust.Store, error) {
	if len(w.CACerts.Trusted) == 0 && !w.CACerts.RemoveDefaults {
		return nil, nil
	}
	store, err := trust.Find(w.tree)
	if err == nil && w.CACerts.RemoveDefaults && store.Defaults == "" {
		err = errors.New("remove_defaults could not be undone on this system; distrust the CAs in runcmd, or give the Machine an image")
	}
	if err != nil {
		return nil, fmt.Errorf("ca_certs: %w", err)
	}
	return &store, nil
}

func (w *work) trustCAs(ctx context.Context) error {
	store, err := w.trustStore()
	if store == nil {
		return err
	}
	w.record.Trust()
	if w.CACerts.RemoveDefaults {
		err = w.edit("ca_certs", store.Defaults, func(old string) string { return selectedCA.ReplaceAllString(old, "!$0") })
	}
	for i, certificate := range w.CACerts.Trusted {
		if err == nil {
			path := fmt.Sprintf("%s/hostlease-%d.crt", store.Folder, i+1)
			err = w.edit("ca_certs", path, func(string) string { return strings.TrimSuffix(certificate, "\n") + "\n" })
		}
	}
	if err != nil {
		return err
	}
	return w.tree.System.Do(func() error { return store.Update(ctx, w.CACerts.RemoveDefaults) })
}
