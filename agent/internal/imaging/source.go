package imaging

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"

	"github.com/hostlease/hostlease/agent/internal/durable"
	"github.com/hostlease/hostlease/agent/internal/imaging/image"
	"github.com/hostlease/hostlease/lease"
)

const storedVersion = 1

// storedImage is apart from the journal, since its URL may hold credentials.
type storedImage struct {
	Version int         `json:"version"`
	Image   lease.Image `json:"image"`
}

// storedSum is what a binding's checksum file said. It is apart from storedImage,
// whose credentials must not pass through a temporary file.
type storedSum struct {
	Binding lease.BindingID `json:"binding"`
	Sum     lease.Sum       `json:"sum"`
}

func (s Installer) imageFile() string { return filepath.Join(s.config.StateDir, "image.json") }
func (s Installer) sumFile() string   { return filepath.Join(s.config.StateDir, "image-sum.json") }

// Store keeps an order's image for the download.
func (s Installer) Store(i lease.Image) error {
	data, _ := json.Marshal(storedImage{storedVersion, i}) // strings always encode
	return durable.WriteSecret(s.imageFile(), data, 0o600)
}

// Drop removes what is stored, if there is anything.
func (s Installer) Drop() error { return durable.Discard(s.imageFile(), s.sumFile()) }

// imageSource returns the order's image with its sum. It fetches a checksum file
// once for a binding, so that a download that starts over is of the same image.
func (s Installer) imageSource(ctx context.Context, binding lease.BindingID) (image.Source, error) {
	stored, err := durable.ReadJSON[storedImage](s.imageFile(), 0, storedVersion)
	if err != nil {
		return image.Source{}, fmt.Errorf("read the order's image: %w", err)
	}
	src := image.Source(stored.Image)
	if !lease.IsChecksumURL(src.Checksum) {
		return src, nil
	}
	kept, err := durable.ReadJSON[storedSum](s.sumFile(), 0, storedVersion)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return image.Source{}, fmt.Errorf("read the image's sum from %s: %w", s.sumFile(), err)
	}
	if kept.Sum == "" || kept.Binding != binding {
		kept = storedSum{Binding: binding}
		if kept.Sum, err = src.Sum(ctx); err != nil {
			return image.Source{}, err
		}
		if err := durable.WriteJSON(s.sumFile(), storedVersion, kept); err != nil {
			return image.Source{}, fmt.Errorf("store the image's sum: %w", err)
		}
		slog.Info("The checksum file gives the image's sum", "file", image.Redact(src.Checksum), "sum", kept.Sum)
	}
	return image.Source{URL: src.URL, Checksum: string(kept.Sum)}, nil
}
