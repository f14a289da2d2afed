package bootdisk

import (
	"bytes"
	"debug/pe"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/imaging/image"
)

// loaderConfigs hold kernel arguments, in /boot or at the top of a partition of their own.
var loaderConfigs = []string{
	"grub*/grub.cfg", "grub*/grubenv", "efi/*/grub.cfg", "efi/*/grubenv", "loader/entries/*.conf", "loader.[01]/entries/*.conf",
	"*linux/*linux.c*", "*linux.c*", "efi/*/*.efi",
}

// maxKernelBytes is ample for a kernel with its initramfs.
const maxKernelBytes = 256 * mebibyte

var (
	commentLine = regexp.MustCompile(`(?m)^\s*#.*`)
	// An argument may follow a loader's variable, as in kernelopts=ds=nocloud.
	kernelArgument = regexp.MustCompile(`(?:^|[\s"'=])(cloud-init|ds|ci\.ds|ci\.datasource|ci\.di\.policy|systemd\.mask|network-config)=([\w.,=-]+)`)
	inlineSources  = regexp.MustCompile(`cc:.*datasource_list[^\]\n]*`)
)

// checkFATArguments is checkKernelArguments for a partition that may hold a FAT.
func checkFATArguments(raw *os.File, r image.Range) (err error) {
	visitFAT(raw, r, func(volume fat) { err = checkKernelArguments(volume) })
	return err
}

// visitFAT passes over what is no sound FAT, on which the reader may panic.
func visitFAT(raw *os.File, r image.Range, visit func(fat)) {
	defer func() { _ = recover() }()
	if volume, err := readFAT(raw, r); err == nil {
		visit(volume)
	}
}

// checkKernelArguments returns why a boot entry keeps cloud-init from the config drive.
// Every entry counts, since only running the loader would tell which one boots.
func checkKernelArguments(volume fat) error {
	for name, config := range loaderConfigsOf(volume) {
		if argument := opposingArgument(config); argument != "" {
			return fmt.Errorf("the image's cloud-init would not follow the config drive, since %s gives the kernel %q; build the image without that, or use another",
				name, argument)
		}
	}
	return nil
}

// loaderConfigsOf yields the name of each, and its text without comments.
func loaderConfigsOf(volume fat) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, pattern := range loaderConfigs {
			for _, name := range slices.Concat(findFiles(volume, ".", pattern), findFiles(volume, ".", "boot/"+pattern)) {
				if !yield(name, commentLine.ReplaceAllString(readArguments(volume, name), "")) {
					return
				}
			}
		}
	}
}

func opposingArgument(config string) string {
	for _, found := range kernelArgument.FindAllStringSubmatch(config, -1) {
		var opposes bool
		switch key, value := found[1], found[2]; key {
		case "cloud-init", "ci.di.policy":
			opposes = slices.Contains(strings.Split(value, ","), "disabled")
		case "systemd.mask":
			opposes = slices.Contains(cloudInitUnits, value)
		case "network-config":
			opposes = true
		default:
			opposes = !strings.EqualFold(value, configDrive)
		}
		if opposes {
			return found[1] + "=" + found[2]
		}
	}
	for _, list := range inlineSources.FindAllString(config, -1) {
		if !strings.Contains(list, configDrive) {
			return list
		}
	}
	return ""
}

// readArguments returns a loader's config, or the command line in a unified kernel image.
func readArguments(volume fat, name string) string {
	data, _ := volume.ReadFile(name) // what cannot be read says nothing either way
	if !strings.EqualFold(path.Ext(name), ".efi") {
		return string(data)
	}
	program, err := pe.NewFile(bytes.NewReader(data))
	if err != nil || program.Section(".cmdline") == nil {
		return ""
	}
	line, _ := program.Section(".cmdline").Data()
	return string(line)
}

// findFiles is fs.Glob without regard to case, as on a FAT. It leaves out what is not safe to read whole.
func findFiles(volume fat, folder, pattern string) (names []string) {
	first, rest, deeper := strings.Cut(pattern, "/")
	entries, _ := volume.ReadDir(folder)
	for _, entry := range entries {
		if matches, _ := path.Match(first, strings.ToLower(entry.Name())); !matches || entry.Name()[0] == '.' {
			continue
		}
		name, limit := path.Join(folder, entry.Name()), int64(maxSettingsBytes)
		if path.Ext(first) == ".efi" {
			limit = maxKernelBytes
		}
		if deeper && entry.IsDir() {
			names = append(names, findFiles(volume, name, rest)...)
		} else if info, err := entry.Info(); !deeper && err == nil && info.Mode().IsRegular() && info.Size() <= limit {
			names = append(names, name)
		}
	}
	return names
}

// readable gives a mounted file system the methods of a FAT.
type readable struct{ fs.FS }

func (r readable) ReadDir(name string) ([]fs.DirEntry, error) { return fs.ReadDir(r.FS, name) }
func (r readable) ReadFile(name string) ([]byte, error)       { return fs.ReadFile(r.FS, name) }
