package cleanup

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// imageRemovalLimit is for one image, whose layers may hold many files.
const imageRemovalLimit = 2 * time.Minute

type imageID string

// KeptImages are a pool's, and stay until a cleaning keeps no data.
type KeptImages []imageID

func (s socket) listImages(ctx context.Context) (images []*cri.Image, _ error) {
	err := s.call(ctx, answerLimit, func(ctx context.Context, c criClient) error {
		answer, err := c.ListImages(ctx, &cri.ListImagesRequest{})
		images = answer.GetImages()
		return err
	})
	return images, err
}

// surveyImages leaves out a runtime that may have images and does not say which.
func (h Host) surveyImages(ctx context.Context, b *Baseline) error {
	b.Images = map[socket][]imageID{}
	for _, r := range hostRuntimes {
		images, err := r.socket.listImages(ctx)
		if stored, _ := os.ReadDir(r.store); err != nil && len(stored) > 0 { // it need not exist
			continue
		}
		b.Images[r.socket] = []imageID{}
		for _, image := range images {
			b.Images[r.socket] = append(b.Images[r.socket], imageID(image.GetId()))
		}
	}
	return nil
}

// InheritImages gives b the earlier list of a runtime that is gone, and whose store is still there.
func (b Baseline) InheritImages(earlier Baseline) {
	for s, images := range earlier.Images {
		if _, known := b.Images[s]; !known && b.Images != nil {
			b.Images[s] = images
		}
	}
}

// tenantsImage is an image that came during the tenancy.
type tenantsImage struct {
	*cri.Image
	runtime hostRuntime
}

func (i tenantsImage) name() string {
	return slices.Concat(i.GetRepoTags(), i.GetRepoDigests(), []string{i.GetId()})[0]
}

// tenantsImages also counts those of which nobody can say whose they are.
func (h Host) tenantsImages(ctx context.Context, kept KeptImages) (found []tenantsImage, unknown int) {
	for _, r := range h.runtimes() {
		before, known := h.before.Images[r.socket]
		images, err := r.socket.listImages(ctx) // one that held any was restarted for it
		if err != nil && !known && h.exists(filepath.Dir(filepath.Dir(r.records))) {
			unknown++
		}
		for _, image := range images {
			switch id := imageID(image.GetId()); {
			case image.GetPinned(), r.sharedStore && len(image.GetRepoDigests()) == 0: // the second was built here, not pulled
			case slices.Contains(kept, id), known && !slices.Contains(before, id):
				found = append(found, tenantsImage{image, r})
			case !known:
				unknown++
			}
		}
	}
	return found, unknown
}

// KeepImages returns the images that a later cleaning has to remove.
func (h Host) KeepImages(ctx context.Context, kept KeptImages) KeptImages {
	images, _ := h.tenantsImages(ctx, kept)
	for _, image := range images {
		kept = union(kept, []imageID{imageID(image.GetId())})
	}
	return kept
}

// Images removes the tenant's, and those that were kept for its pool.
func (h Host) Images(kept KeptImages) Task {
	// Podman or Docker may run a container of one, which makes it the operator's.
	inUse := map[string]bool{}
	return func(ctx context.Context) (changes []change, _ error) {
		images, _ := h.tenantsImages(ctx, kept)
		for _, image := range images {
			if inUse[image.GetId()] {
				continue
			}
			changes = append(changes, change{"remove image " + image.name(), func(ctx context.Context) error {
				err := image.runtime.socket.call(ctx, imageRemovalLimit, func(ctx context.Context, c criClient) error {
					_, err := c.RemoveImage(ctx, &cri.RemoveImageRequest{Image: &cri.ImageSpec{Image: image.GetId()}})
					return err
				})
				if inUse[image.GetId()] = err != nil && image.runtime.sharedStore; err != nil {
					return fmt.Errorf("%w; see 'systemctl status %s'", err, image.runtime.servers[0])
				}
				return nil
			}})
		}
		return changes, nil
	}
}
