package main

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const entrypoint = "/hostlease-coordinator"

func (r release) imageTag() string { return r.image + ":v" + r.version }

// imageArchive holds the program alone, and runs under any user.
func (r release) imageArchive(ctx context.Context) error {
	if r.imageArch == "" {
		return nil
	}
	tag, err := name.NewTag(r.imageTag())
	if err != nil {
		return fmt.Errorf("%w; give IMAGE as REGISTRY/NAME, without a tag", err)
	}
	program, err := r.compile(ctx, "coordinator", "linux", r.imageArch)
	if err != nil {
		return err
	}
	layer, err := programLayer(program)
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: r.imageArch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{entrypoint}, User: "65532:65532", Labels: map[string]string{
			"org.opencontainers.image.version": "v" + r.version, "org.opencontainers.image.licenses": "Apache-2.0",
		}},
	})
	if err == nil {
		image, err = mutate.AppendLayers(image, layer)
	}
	var archive bytes.Buffer
	if err == nil {
		err = tarball.Write(tag, image, &archive)
	}
	if err != nil {
		return fmt.Errorf("make the image: %w", err)
	}
	return r.write("hostlease-coordinator.tar", archive.Bytes())
}

func programLayer(path string) (v1.Layer, error) {
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var files bytes.Buffer
	w := tar.NewWriter(&files)
	err = errors.Join(
		w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}),
		w.WriteHeader(&tar.Header{Name: entrypoint[1:], Mode: 0o755, Size: int64(len(program))}))
	if err == nil {
		_, err = w.Write(program)
	}
	if err = errors.Join(err, w.Close()); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil },
		tarball.WithCompressedCaching)
}
