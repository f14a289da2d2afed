package bmc

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
)

const maxRegistryBytes = 16 << 20

// readRegistry returns an empty one if the BMC serves none.
func (r *redfish) readRegistry(ctx context.Context, b biosState) (registry, error) {
	listed, err := r.locateRegistry(ctx, b.AttributeRegistry)
	if err != nil && !absent(err) {
		return registry{}, err
	}
	for _, at := range append(listed, path.Join(b.path, "BiosRegistry")) { // the last is Dell's
		err := retry(ctx, readTries, func() error {
			return r.call(ctx, "GET "+at, func() (*http.Response, error) { return r.api.Get(at) })
		})
		if err == nil {
			return parseRegistry(at, r.transport.last.body)
		}
		if !absent(err) {
			return registry{}, err
		}
	}
	return registry{}, nil
}

// locateRegistry settles for another version's entry, as Dell lists one that leads to the right file.
func (r *redfish) locateRegistry(ctx context.Context, name string) (paths []string, _ error) {
	if name == "" {
		return nil, nil
	}
	files, err := get[struct{ Members []link }](ctx, r, serviceRoot+"/Registries")
	family, _, _ := strings.Cut(name, ".")
	i := slices.IndexFunc(files.Members, func(m link) bool { return path.Base(m.ID) == name })
	if i < 0 {
		i = slices.IndexFunc(files.Members, func(m link) bool { return strings.HasPrefix(path.Base(m.ID), family) })
	}
	if err != nil || i < 0 {
		return nil, err
	}
	file, err := get[struct{ Location []struct{ URI string } }](ctx, r, pathOf(files.Members[i].ID))
	for _, location := range file.Location {
		if at := pathOf(location.URI); at != "" {
			paths = append(paths, at)
		}
	}
	return paths, err
}

// parseRegistry also takes gzip, which some BMCs send unasked.
func parseRegistry(at string, body []byte) (registry, error) {
	var text io.Reader = bytes.NewReader(body)
	if unpacked, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
		text = io.LimitReader(unpacked, maxRegistryBytes)
	}
	var file struct{ RegistryEntries registry }
	err := json.NewDecoder(text).Decode(&file)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !mistyped {
		return registry{}, notRedfish(at, body)
	}
	return file.RegistryEntries, nil
}
