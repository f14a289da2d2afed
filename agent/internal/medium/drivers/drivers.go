// Package drivers picks the kernel modules of a boot medium from a host's own,
// and loads them on the server that boots it, which has neither udev nor modprobe.
package drivers

import (
	"bytes"
	"compress/gzip"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// Index has modules by their names.
type Index map[string]*Module

// Module is what depmod knows of one.
type Module struct {
	// File is relative to the folder of the kernel's modules.
	File string `json:"file"`
	// Needs has names. Before and After have names or aliases, of modules that may be absent.
	Needs   []string `json:"needs,omitempty"`
	Before  []string `json:"before,omitempty"`
	After   []string `json:"after,omitempty"`
	Aliases []string `json:"aliases,omitempty"`
}

// Find returns the module of that name, or else those with a matching alias.
func (x Index) Find(request string) (names []string) {
	if name := strings.ReplaceAll(request, "-", "_"); x[name] != nil {
		return []string{name}
	}
	request = strings.ReplaceAll(request, "/", "?") // path.Match lets no star cross a slash
	for name, module := range x {
		if slices.ContainsFunc(module.Aliases, func(alias string) bool { return matches(alias, request) }) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func matches(alias, request string) bool {
	// Most of many thousand aliases differ before their first wildcard.
	if i := strings.IndexAny(alias, "*?[/"); i >= 0 && strings.HasPrefix(request, alias[:i]) {
		matched, _ := path.Match(strings.ReplaceAll(alias, "/", `\?`), request)
		return matched
	}
	return alias == request
}

// nameOf returns the name of the module in a file.
func nameOf(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".ko")
	return strings.ReplaceAll(name, "-", "_")
}

// unpack returns a module as the kernel takes it, with its signature.
func unpack(file string) ([]byte, error) {
	packed, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var content io.Reader
	switch path.Ext(file) {
	case ".gz":
		content, err = gzip.NewReader(bytes.NewReader(packed))
	case ".xz":
		content, err = xz.NewReader(bytes.NewReader(packed))
	case ".zst":
		content, err = zstd.NewReader(bytes.NewReader(packed), zstd.WithDecoderConcurrency(1))
	default:
		return packed, nil
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(content)
}

// Firmware returns the names or patterns of the files that a module may ask for.
func Firmware(file string) (names []string, err error) {
	image, err := unpack(file)
	if err != nil {
		return nil, err
	}
	object, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		return nil, fmt.Errorf("it is no kernel module: %w", err)
	}
	section := object.Section(".modinfo")
	if section == nil {
		return nil, nil
	}
	info, err := section.Data()
	for field := range strings.SplitSeq(string(info), "\x00") {
		if name, ok := strings.CutPrefix(field, "firmware="); ok {
			names = append(names, name)
		}
	}
	return names, err
}
