package erase

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/hostlease/hostlease/lease"
)

// The numbers are those of the NVMe base specification.
const (
	opGetLog   = 0x02
	opIdentify = 0x06
	opFormat   = 0x80
	opSanitize = 0x84

	identifyBytes       = 4096
	identifyNamespace   = 0x00
	identifyController  = 0x01
	activeNamespaces    = 0x02
	allocatedNamespaces = 0x10

	// Offsets in the controller's data.
	atCMIC, atOACS, atSANICAP, atNN, atFNA, atIOCCSZ = 76, 256, 328, 516, 524, 1792
	// Offsets in a namespace's.
	atFLBAS, atDPS = 26, 29

	cmicShared                   = 1<<1 | 1<<2 // with other controllers, or as a virtual function
	oacsFormat, oacsNamespaces   = 1 << 1, 1 << 3
	sanicapCrypto, sanicapBlock  = 1 << 0, 1 << 1
	fnaAllNamespaces, fnaCrypto  = 1<<0 | 1<<1, 1 << 2
	formatUserData, formatCrypto = 1 << 9, 2 << 9
	sanitizeBlock                = 2
	sanitizeCrypto               = 4

	sanitizeLog, sanitizeLogBytes                       = 0x81, 512
	sanitizeFailed                                      = 3
	sanitized, sanitizing, sanitizedWithoutDeallocation = 1, 2, 4
	allNamespaces                                       = 0xffffffff
)

const (
	// driveLimit is how long a drive may take for a format, or show no progress in a sanitize.
	driveLimit   = 4 * time.Hour
	pollInterval = time.Second
)

// errSanitizeFailed is of a drive that refuses all I/O, even after a power cut, until a sanitize succeeds.
var errSanitizeFailed = errors.New("the drive says that its sanitize failed, and takes no data until one succeeds")

// command is an admin command. The answer fills its data.
type command struct {
	opcode           uint8
	namespace, dword uint32 // NSID and CDW10
	data             []byte
	// limit is the kernel's if it is zero.
	limit time.Duration
}

// nvme is one namespace of a drive.
type nvme struct {
	namespace uint32
	send      func(command) error
	progress  func()
}

func (n *nvme) identify(what, namespace uint32) ([]byte, error) {
	data := make([]byte, identifyBytes)
	return data, n.send(command{opcode: opIdentify, namespace: namespace, dword: what, data: data})
}

// overFabrics says that the target may hide other hosts' namespaces.
func overFabrics(controller []byte) bool {
	return binary.LittleEndian.Uint32(controller[atIOCCSZ:]) != 0
}

// settle ends what an earlier sanitize has left, which outlasts a power cut and blocks all I/O.
func (n *nvme) settle(ctx context.Context, readable func() bool) error {
	c, err := n.identify(identifyController, 0)
	if err != nil || overFabrics(c) || c[atSANICAP]&(sanicapCrypto|sanicapBlock) == 0 {
		return err
	}
	if state, err := n.awaitSanitize(ctx); err != nil || state != sanitizeFailed {
		return err
	}
	alone, err := n.alone(c)
	switch err = cmp.Or(err, ctx.Err()); {
	case err != nil:
		return err
	case !alone && readable(): // the log still shows a failure that someone has cleared
		return nil
	case !alone:
		return fmt.Errorf("%w; that would erase its other namespaces too, so run 'nvme sanitize' yourself, or replace the drive", errSanitizeFailed)
	case c[atSANICAP]&sanicapCrypto != 0:
		return n.sanitize(ctx, sanitizeCrypto)
	}
	return n.sanitize(ctx, sanitizeBlock)
}

// choose returns the strongest method that reaches no other namespace.
func (n *nvme) choose() (lease.EraseMethod, error) {
	c, err := n.identify(identifyController, 0)
	if err != nil {
		return "", err
	}
	if overFabrics(c) {
		return lease.Overwrite, nil
	}
	alone, err := n.alone(c)
	mayFormat := c[atOACS]&oacsFormat != 0 && (alone || c[atFNA]&fnaAllNamespaces == 0)
	switch {
	case err != nil:
		return "", err
	case mayFormat && c[atFNA]&fnaCrypto != 0:
		return lease.NVMeCryptoFormat, nil
	case alone && c[atSANICAP]&sanicapCrypto != 0:
		return lease.NVMeCryptoSanitize, nil
	case alone && c[atSANICAP]&sanicapBlock != 0:
		return lease.NVMeBlockSanitize, nil
	case mayFormat:
		return lease.NVMeFormat, nil
	}
	return lease.Overwrite, nil
}

// alone says that the drive has no other namespace, not even a detached one or another controller's.
func (n *nvme) alone(controller []byte) (bool, error) {
	list := uint32(activeNamespaces)
	switch {
	case binary.LittleEndian.Uint32(controller[atNN:]) == 1 && controller[atCMIC]&cmicShared == 0:
		return true, nil
	case controller[atOACS]&oacsNamespaces != 0:
		list = allocatedNamespaces
	case controller[atCMIC]&cmicShared != 0:
		return false, nil
	}
	ids, err := n.identify(list, 0)
	return binary.LittleEndian.Uint32(ids) == n.namespace && binary.LittleEndian.Uint32(ids[4:]) == 0, err
}

func (n *nvme) erase(ctx context.Context, method lease.EraseMethod) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	switch method {
	case lease.NVMeCryptoFormat:
		return n.format(formatCrypto)
	case lease.NVMeCryptoSanitize:
		return n.sanitize(ctx, sanitizeCrypto)
	case lease.NVMeBlockSanitize:
		return n.sanitize(ctx, sanitizeBlock)
	}
	return n.format(formatUserData)
}

// format keeps the sector size, the metadata and the protection. Nothing can interrupt it.
func (n *nvme) format(erase uint32) error {
	ns, err := n.identify(identifyNamespace, n.namespace)
	if err != nil {
		return err
	}
	flbas, dps := uint32(ns[atFLBAS]), uint32(ns[atDPS])
	asItIs := flbas&0x1f | (dps&0xf)<<5 | (flbas>>5&3)<<12
	done := make(chan error, 1)
	go func() {
		done <- n.send(command{opcode: opFormat, namespace: n.namespace, dword: erase | asItIs, limit: driveLimit})
	}()
	for overdue := time.After(driveLimit + time.Minute); ; n.progress() {
		select {
		case err := <-done:
			return err
		case <-overdue:
			return fmt.Errorf("the drive has not answered in %s", driveLimit)
		case <-time.After(pollInterval):
		}
	}
}

func (n *nvme) sanitize(ctx context.Context, action uint32) error {
	if err := n.send(command{opcode: opSanitize, dword: action}); err != nil {
		return err
	}
	state, err := n.awaitSanitize(ctx)
	if err != nil || state != sanitized && state != sanitizedWithoutDeallocation {
		return cmp.Or(err, fmt.Errorf("%w; the next erase tries another, and if that fails too, replace the drive", errSanitizeFailed))
	}
	return nil
}

// awaitSanitize returns how the last one ended.
func (n *nvme) awaitSanitize(ctx context.Context) (state uint8, _ error) {
	log := make([]byte, sanitizeLogBytes)
	var done uint16
	for moved := time.Now(); time.Since(moved) < driveLimit; n.progress() {
		err := n.send(command{opcode: opGetLog, namespace: allNamespaces, dword: sanitizeLog | (sanitizeLogBytes/4-1)<<16, data: log})
		if state = log[2] & 7; err != nil || state != sanitizing {
			return state, err
		}
		if now := binary.LittleEndian.Uint16(log); now != done {
			done, moved = now, time.Now()
		}
		select {
		case <-ctx.Done():
			return state, ctx.Err()
		case <-time.After(pollInterval):
		}
	}
	return state, fmt.Errorf("its sanitize has made no progress for %s", driveLimit)
}
