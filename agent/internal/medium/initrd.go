package medium

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/cavaliergopher/cpio"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/hostlease/hostlease/agent/internal/medium/boot"
	"github.com/hostlease/hostlease/agent/internal/medium/drivers"
)

const (
	certificatesFile = "/etc/ssl/certs/ca-certificates.crt"
	firmwareFolder   = "/lib/firmware"
	// maxWorkers bounds the memory, and the processors taken from a host's workloads.
	maxWorkers = 4
)

func workers() int { return min(runtime.GOMAXPROCS(0), maxWorkers) }

// copies maps a path in the initrd to the file on disk that it is a copy of.
type copies map[string]string

func (r recipe) writeInitrd(ctx context.Context, index drivers.Index, files copies, out io.Writer) (err error) {
	files[boot.Program], files[certificatesFile] = r.program, r.cert
	texts := map[string][]byte{boot.TicketFile: r.ticket.Encode()}
	if texts[drivers.IndexFile], err = json.Marshal(index); err != nil {
		return err
	}
	if r.manual {
		texts[boot.ManualFile] = nil
	}

	packed, err := r.compress(out)
	if err != nil {
		return err
	}
	a := archive{cpio.NewWriter(packed), map[string]bool{"/": true}}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err = cmp.Or(ctx.Err(), err); err == nil {
			err = a.copy(name, files[name])
		}
	}
	for name, text := range texts {
		err = cmp.Or(err, a.add(name, 0o600, int64(len(text)), bytes.NewReader(text)))
	}
	return cmp.Or(err, a.Close(), packed.Close())
}

// compress uses zstd, which unpacks faster, if the kernel is known to read it.
func (r recipe) compress(out io.Writer) (io.WriteCloser, error) {
	for _, file := range []string{"/boot/config-" + r.release, path.Join(modulesFolder, r.release, "config")} {
		if config, _ := r.tree.Read(file); bytes.Contains(config, []byte("\nCONFIG_RD_ZSTD=y")) {
			return zstd.NewWriter(out, zstd.WithEncoderConcurrency(workers()), zstd.WithWindowSize(2<<20))
		}
	}
	return gzip.NewWriterLevel(out, 3)
}

// pickDrivers returns the modules with their firmware. All stay packed as they
// are, which keeps the signatures, and is a form that this kernel reads.
func (r recipe) pickDrivers(ctx context.Context) (drivers.Index, copies, error) {
	folder := path.Join(modulesFolder, r.release)
	kernel, err := drivers.Read(r.tree, folder)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range boot.NetworkDrivers(r.ticket.Network) {
		if !kernel.Has(name) {
			return nil, nil, fmt.Errorf("the network needs the driver %s, which this host's kernel %s lacks; install %s", name, r.release, kernelPackages)
		}
	}
	index := kernel.Pick()
	modules := slices.Collect(maps.Values(index))
	found := make([]copies, len(modules))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers())
	for i, module := range modules {
		group.Go(func() (err error) {
			if err := ctx.Err(); err != nil {
				return err
			}
			if found[i], err = r.driverFiles(folder, module.File); err != nil {
				return fmt.Errorf("read the driver %s: %w; reinstall %s", path.Join(folder, module.File), err, kernelPackages)
			}
			return nil
		})
	}
	err = group.Wait()
	files := copies{}
	for _, some := range found {
		maps.Copy(files, some)
	}
	return index, files, err
}

// driverFiles skips firmware that the host lacks: a driver names that of every model.
func (r recipe) driverFiles(folder, module string) (copies, error) {
	name, err := r.tree.Resolve(path.Join(folder, module))
	if err != nil {
		return nil, err
	}
	files := copies{path.Join(drivers.Folder, module): r.tree.OnDisk(name)}
	wanted, err := drivers.Firmware(r.tree.OnDisk(name))
	for _, pattern := range wanted {
		// The kernel searches these from last to first.
		for _, place := range []string{"", r.release, "updates", "updates/" + r.release} {
			in, pattern := path.Join(firmwareFolder, place), path.Clean("/"+pattern)
			for _, suffix := range []string{"", ".xz", ".zst"} {
				for _, file := range glob(r.tree, in+path.Dir(pattern), path.Base(pattern)+suffix) {
					if onDisk, _ := firstFile(r.tree, file); onDisk != "" {
						files[firmwareFolder+strings.TrimPrefix(file, in)] = onDisk
					}
				}
			}
		}
	}
	return files, err
}

// archive adds each file's folders, since the kernel makes none by itself.
type archive struct {
	*cpio.Writer
	folders map[string]bool
}

func (a archive) copy(name, from string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return a.add(name, 0o755, info.Size(), file)
}

func (a archive) add(name string, mode cpio.FileMode, size int64, content io.Reader) error {
	if err := cmp.Or(a.addFolder(path.Dir(name)), a.WriteHeader(&cpio.Header{Name: name[1:], Mode: cpio.TypeReg | mode, Size: size})); err != nil {
		return err
	}
	_, err := io.CopyN(a, content, size)
	return err
}

func (a archive) addFolder(name string) error {
	if a.folders[name] {
		return nil
	}
	a.folders[name] = true
	return cmp.Or(a.addFolder(path.Dir(name)), a.WriteHeader(&cpio.Header{Name: name[1:], Mode: cpio.TypeDir | 0o755}))
}
