package steps

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"

	"github.com/hostlease/hostlease/agent/internal/imaging/image"
	"github.com/hostlease/hostlease/lease"
)

// storedSum is what a binding's checksum file said. It is apart from storedImage,
// whose credentials must not pass through a temporary file.
type storedSum struct {
	versioned
	Binding lease.BindingID `json:"binding"`
	Sum     lease.Sum       `json:"sum"`
}

func (s *Steps) sumFile() string { return filepath.Join(filepath.Dir(s.script), "image-sum.json") }

// imageSource returns the order's image with its sum. It fetches a checksum file
// once for a binding, so that a download that starts over is of the same image.
func (s *Steps) imageSource(ctx context.Context, binding lease.BindingID) (image.Source, error) {
	stored, err := readNotes[storedImage](s.imageFile())
	if err != nil {
		return image.Source{}, fmt.Errorf("read the order's image: %w", err)
	}
	src := image.Source(stored.Image)
	if !lease.IsChecksumURL(src.Checksum) {
		return src, nil
	}
	kept, err := readNotes[storedSum](s.sumFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return image.Source{}, fmt.Errorf("read the image's sum from %s: %w", s.sumFile(), err)
	}
	if kept.Sum == "" || kept.Binding != binding {
		kept = storedSum{versioned: versioned{notesVersion}, Binding: binding}
		if kept.Sum, err = src.Sum(ctx); err != nil {
			return image.Source{}, err
		}
		if err := writeNotes(s.sumFile(), kept); err != nil {
			return image.Source{}, fmt.Errorf("store the image's sum: %w", err)
		}
		slog.Info("The checksum file gives the image's sum", "file", image.Redact(src.Checksum), "sum", kept.Sum)
	}
	return image.Source{URL: src.URL, Checksum: string(kept.Sum)}, nil
}
