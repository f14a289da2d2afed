package erase

import (
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/hostlease/hostlease/agent/internal/system/sysfs"
)

// adminIoctl is NVME_IOCTL_ADMIN_CMD, and passthru its nvme_passthru_cmd. x/sys has neither.
const adminIoctl = 0xc0484e41

type passthru struct {
	opcode    uint8
	_         [3]uint8
	namespace uint32
	_         [2]uint64
	data      uint64
	_         uint32
	dataBytes uint32
	dwords    [6]uint32
	timeoutMS uint32
	_         uint32
}

// nvmeOf returns nil unless the file is a whole namespace. It asks sysfs, because
// a partition or a mapped device would pass the ioctl on to the disk below it.
func nvmeOf(file *os.File, progress func()) *nvme {
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	device, err := sysfs.Of(info)
	if err != nil || device.Number("nsid") == 0 {
		return nil
	}
	return &nvme{uint32(device.Number("nsid")), func(c command) error { return send(file, c) }, progress}
}

func send(file *os.File, c command) error {
	p := passthru{opcode: c.opcode, namespace: c.namespace, dwords: [6]uint32{c.dword}, timeoutMS: uint32(c.limit.Milliseconds())}
	if len(c.data) > 0 {
		var pinner runtime.Pinner
		defer pinner.Unpin()
		pinner.Pin(&c.data[0])
		p.data, p.dataBytes = uint64(uintptr(unsafe.Pointer(&c.data[0]))), uint32(len(c.data))
	}
	status, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), adminIoctl, uintptr(unsafe.Pointer(&p)))
	if errno != 0 {
		return fmt.Errorf("NVMe command %#02x: %w", c.opcode, errno)
	} else if status != 0 {
		return fmt.Errorf("the drive answers NVMe command %#02x with status %#x", c.opcode, status)
	}
	return nil
}
