package nspawn

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"runtime"
	"testing/fstest"
)

// Image is on every host, as the Pods' sandbox and for their containers. It
// has /busybox, and by default waits for SIGTERM.
const Image = "localhost/pause:lab"

// imageArchive packs a static busybox as 'docker save' would.
func imageArchive(busybox string) ([]byte, error) {
	program, err := os.ReadFile(busybox)
	if err != nil {
		return nil, err
	}
	layer, err := pack(fstest.MapFS{"busybox": {Data: program, Mode: 0o755}})
	if err != nil {
		return nil, err
	}
	return pack(fstest.MapFS{
		"layer.tar":     {Data: layer},
		"manifest.json": {Data: fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, Image)},
		"config.json": {Data: fmt.Appendf(nil, `{"architecture": %q, "os": "linux",
			"config": {"Entrypoint": ["/busybox", "sh", "-c", "trap exit TERM; /busybox sleep 9999999 & wait"]},
			"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, runtime.GOARCH, sha256.Sum256(layer))},
	})
}

func pack(files fstest.MapFS) ([]byte, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	if err := w.AddFS(files); err != nil {
		return nil, err
	}
	err := w.Close()
	return archive.Bytes(), err
}
