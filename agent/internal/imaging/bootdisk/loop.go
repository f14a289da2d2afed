package bootdisk

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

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
