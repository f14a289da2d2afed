package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
)

// plugins packs the coordinator's program as 'kubectl hostlease'.
func (r release) plugins(ctx context.Context) error {
	for _, system := range r.pluginSystems {
		for _, arch := range r.arches {
			if err := r.plugin(ctx, system, arch); err != nil {
				return fmt.Errorf("make the kubectl plugin for %s/%s: %w", system, arch, err)
			}
		}
	}
	return nil
}

func (r release) plugin(ctx context.Context, system, arch string) error {
	program, err := r.compile(ctx, "coordinator", system, arch)
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	w := tar.NewWriter(zipped)
	if err := errors.Join(
		addFile(w, "kubectl-hostlease", program, 0o755),
		addFile(w, "kubectl_complete-hostlease", "packaging/kubectl/kubectl_complete-hostlease", 0o755),
		addFile(w, "LICENSE", "LICENSE", 0o644),
		w.Close(), zipped.Close(),
	); err != nil {
		return err
	}
	return r.write(fmt.Sprintf("kubectl-hostlease_%s_%s_%s.tar.gz", r.version, system, arch), archive.Bytes())
}

func addFile(w *tar.Writer, name, source string, mode int64) error {
	data, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	if err := w.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(data))}); err != nil {
		return err
	}
	_, err = w.Write(data)
	return err
}
