package bootdisk

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/imaging/image"
)

type fileSystem string

// Not btrfs: a second one with the running system's ID can damage the first.
const (
	ext4 fileSystem = "ext4"
	xfs  fileSystem = "xfs"
)

// access is how the loop device is opened. A read-only one keeps even a journal's replay from the image.
type access int

const (
	readOnly  = access(os.O_RDONLY)
	readWrite = access(os.O_RDWR)
)

// volume is a file system in the staged image.
type volume struct {
	image.Range
	raw   *os.File
	kind  fileSystem
	label string // of an ext4
}

func probe(raw *os.File, r image.Range) (volume, bool) {
	const ext4MagicAt, ext4LabelAt, labelBytes = 1080, 1144, 16
	head := make([]byte, ext4LabelAt+labelBytes)
	switch _, err := raw.ReadAt(head, r.Offset); {
	case err != nil:
	case bytes.HasPrefix(head, []byte("XFSB")):
		return volume{Range: r, raw: raw, kind: xfs}, true
	case bytes.HasPrefix(head[ext4MagicAt:], []byte{0x53, 0xef}):
		return volume{r, raw, ext4, unix.ByteSliceToString(head[ext4LabelAt:])}, true
	}
	return volume{}, false
}

// mounted works in a mount namespace that ends with its thread, so that the
// host never sees the mount and a crash leaves none.
func (v volume) mounted(ctx context.Context, mode access, work func(*os.Root) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The first thread never ends, and /proc/self shows its mounts. Holding it makes the next try take another.
			defer runtime.UnlockOSThread()
			done <- v.mounted(ctx, mode, work)
			return
		}
		done <- v.mountOnThread(mode, work)
	}()
	return <-done
}

func (v volume) mountOnThread(mode access, work func(*os.Root) error) error {
	point := filepath.Join(filepath.Dir(v.raw.Name()), "mounted")
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("make a mount namespace: %w; run the agent as root", err)
	}
	if err := cmp.Or(unix.Mount("", "/", "", unix.MS_PRIVATE|unix.MS_REC, ""), os.MkdirAll(point, 0o700)); err != nil {
		return err
	}
	if err := v.mount(point, mode); err != nil {
		return err
	}
	root, err := os.OpenRoot(point)
	if err == nil {
		err = cmp.Or(work(root), root.Close())
	}
	// The remount flushes all, even if a new child of another thread still holds the folder.
	if mode == readWrite {
		err = cmp.Or(err, unix.Mount("", point, "", unix.MS_REMOUNT|unix.MS_RDONLY, ""))
	}
	return cmp.Or(err, unix.Unmount(point, unix.MNT_DETACH))
}

func (v volume) mount(point string, mode access) error {
	device, err := v.attach(mode)
	if err != nil {
		return fmt.Errorf("make a loop device: %w", err)
	}
	defer device.Close()
	flags, options := uintptr(unix.MS_NODEV|unix.MS_NOSUID|unix.MS_NOEXEC), []string{}
	if mode == readOnly {
		flags, options = flags|unix.MS_RDONLY, append(options, "norecovery")
	}
	if v.kind == xfs {
		options = append(options, "nouuid") // the running system may come from the same image
	}
	if err := unix.Mount(device.Name(), point, string(v.kind), flags, strings.Join(options, ",")); err != nil {
		return fmt.Errorf("mount its %s: %w", v.kind, err)
	}
	return nil
}

// loopTries allows for others who take the free device first, or read it while it is set up.
const loopTries = 64

// attach returns a loop device for the volume, which goes with its last user.
// mount(8) cannot make it: SELinux may keep that program from the staged file.
func (v volume) attach(mode access) (device *os.File, err error) {
	control, err := os.OpenFile("/dev/loop-control", os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	for range loopTries {
		if device, err = v.attachFree(control, mode); !errors.Is(err, unix.EBUSY) && !errors.Is(err, unix.EAGAIN) {
			break
		}
	}
	return device, err
}

// attachFree does without LOOP_CONFIGURE, which came only with Linux 5.8.
func (v volume) attachFree(control *os.File, mode access) (*os.File, error) {
	number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
	if err != nil {
		return nil, err
	}
	device, err := os.OpenFile(fmt.Sprint("/dev/loop", number), int(mode), 0)
	if err != nil {
		return nil, err
	}
	fd := int(device.Fd())
	if err := unix.IoctlSetInt(fd, unix.LOOP_SET_FD, int(v.raw.Fd())); err != nil {
		return nil, errors.Join(err, device.Close())
	}
	if err := unix.IoctlLoopSetStatus64(fd, &unix.LoopInfo64{Offset: uint64(v.Offset), Sizelimit: uint64(v.Length), Flags: unix.LO_FLAGS_AUTOCLEAR}); err != nil {
		return nil, errors.Join(err, unix.IoctlSetInt(fd, unix.LOOP_CLR_FD, 0), device.Close())
	}
	return device, nil
}
