package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
)

// chart writes what 'helm package' would, so that a release needs no Helm.
func (r release) chart(context.Context) error {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	w := tar.NewWriter(zipped)
	if err := errors.Join(r.addToChart(w, "hostlease"), w.Close(), zipped.Close()); err != nil {
		return fmt.Errorf("make the chart: %w", err)
	}
	return r.write("hostlease-"+r.version+".tgz", archive.Bytes())
}

// addToChart adds a file or a folder of packaging/chart, and follows links.
func (r release) addToChart(w *tar.Writer, name string) error {
	source := path.Join("packaging/chart", name)
	if entries, err := os.ReadDir(source); err == nil {
		for _, entry := range entries {
			err = errors.Join(err, r.addToChart(w, path.Join(name, entry.Name())))
		}
		return err
	}
	text, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	for _, s := range []struct{ file, field, before, after string }{
		{"hostlease/Chart.yaml", "version: ", "0.0.0-dev", r.version},
		{"hostlease/Chart.yaml", "appVersion: ", "dev", "v" + r.version},
		{"hostlease/values.yaml", "repository: ", sourceRepository, r.image},
	} {
		if s.file == name {
			text = bytes.Replace(text, []byte(s.field+s.before), []byte(s.field+strconv.Quote(s.after)), 1)
		}
	}
	if err := w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))}); err != nil {
		return err
	}
	_, err = w.Write(text)
	return err
}
