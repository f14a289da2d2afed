package erase

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/hostlease/hostlease/lease"
)

const secret = "a tenant's data."

func used(t *testing.T, size int) disk {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "disk"))
	if err == nil {
		_, err = file.Write(bytes.Repeat([]byte(secret), size/len(secret)))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return disk{file, func() {}}
}

func content(t *testing.T, d disk) []byte {
	t.Helper()
	data, err := os.ReadFile(d.Name())
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// drive plays a controller, for namespace 1. It notes the commands that destroy.
type drive struct {
	cmic, oacs, sanicap, fna, ioccsz, flbas, dps byte
	active, allocated                            []uint32
	// states are what the sanitize log says, in turn. The last one stays.
	states        []byte
	lies, refuses bool
	sent          []command
	disk          disk
}

func (d *drive) send(c command) error {
	list := func(ids []uint32) {
		for i, id := range ids {
			binary.LittleEndian.PutUint32(c.data[4*i:], id)
		}
	}
	switch identify := c.opcode == 0x06; {
	case identify && c.dword == 1:
		c.data[76], c.data[256], c.data[328], c.data[516], c.data[524], c.data[1792] = d.cmic, d.oacs, d.sanicap, 32, d.fna, d.ioccsz
	case identify && c.dword == 0:
		c.data[26], c.data[29] = d.flbas, d.dps
	case identify && c.dword == 2:
		list(d.active)
	case identify && c.dword == 0x10:
		list(d.allocated)
	case c.opcode == 0x02 && c.dword == 0x7f0081:
		if c.data[2] = d.states[0]; len(d.states) > 1 {
			d.states = d.states[1:]
		}
	case d.refuses:
		return errors.New("access denied")
	default:
		if d.sent = append(d.sent, c); !d.lies {
			_, err := d.disk.WriteAt(bytes.Repeat([]byte{0xff}, 1<<20), 0)
			return err
		}
	}
	return nil
}

func (d *drive) erase(t *testing.T) (lease.ErasedDisk, error) {
	if d.disk = used(t, 1<<20); d.states == nil {
		d.states = []byte{1}
	}
	return d.disk.erase(t.Context(), &nvme{1, d.send, func() {}})
}

var one, two = []uint32{1}, []uint32{1, 2}

func TestMethod(t *testing.T) {
	for name, tc := range map[string]struct {
		drive  drive
		want   lease.EraseMethod
		opcode uint8
		dword  uint32
	}{
		"crypto comes first":                 {drive{oacs: 2, fna: 4, sanicap: 3, active: one}, lease.NVMeCryptoFormat, 0x80, 0x400},
		"a format of one namespace of two":   {drive{oacs: 2, sanicap: 3, active: two}, lease.NVMeFormat, 0x80, 0x200},
		"the sectors stay as they are":       {drive{oacs: 2, flbas: 0x33, dps: 9, active: one}, lease.NVMeFormat, 0x80, 0x1333},
		"a format of all, where that is one": {drive{oacs: 10, fna: 7, cmic: 2, allocated: one}, lease.NVMeCryptoFormat, 0x80, 0x400},
		"a sanitize is waited for":           {drive{oacs: 2, sanicap: 1, active: one, states: []byte{0, 2, 4}}, lease.NVMeCryptoSanitize, 0x84, 4},
		"so is one from before a restart":    {drive{sanicap: 2, active: one, states: []byte{2, 1}}, lease.NVMeBlockSanitize, 0x84, 2},

		"a format would reach another namespace": {drive: drive{oacs: 2, fna: 5, sanicap: 3, active: two}, want: lease.Overwrite},
		"its erase would":                        {drive: drive{oacs: 2, fna: 6, active: two}, want: lease.Overwrite},
		"a detached one":                         {drive: drive{oacs: 10, fna: 7, sanicap: 3, active: one, allocated: two}, want: lease.Overwrite},
		"or another controller's":                {drive: drive{oacs: 2, fna: 7, sanicap: 3, cmic: 2, active: one}, want: lease.Overwrite},
		"a target on the network":                {drive: drive{oacs: 2, sanicap: 3, ioccsz: 4, active: one}, want: lease.Overwrite},
		"a drive that offers nothing":            {drive: drive{active: one}, want: lease.Overwrite},
	} {
		got, err := tc.drive.erase(t)
		if err != nil || got.Method != tc.want || bytes.Contains(content(t, tc.drive.disk), []byte(secret)) {
			t.Errorf("%s: got %s and %v, want %s and no data", name, got.Method, err, tc.want)
		}
		var want []command
		if tc.opcode != 0 {
			want = []command{{opcode: tc.opcode, dword: tc.dword, namespace: map[uint8]uint32{0x80: 1}[tc.opcode]}}
		}
		if !slices.EqualFunc(tc.drive.sent, want, func(a, b command) bool {
			return a.opcode == b.opcode && a.dword == b.dword && a.namespace == b.namespace
		}) {
			t.Errorf("%s: the drive got %+v, want %+v", name, tc.drive.sent, want)
		}
	}
}

func TestAFailedEraseIsNotReplaced(t *testing.T) {
	for want, d := range map[string]drive{
		"256 of 256 markers are still there": {oacs: 2, active: one, lies: true},
		"NVMeFormat: access denied":          {oacs: 2, active: one, refuses: true},
		"the next erase tries another":       {sanicap: 2, active: one, states: []byte{0, 3}},
	} {
		if got, err := d.erase(t); err == nil || !strings.Contains(err.Error(), want) || got.Method != "" {
			t.Errorf("got %+v and %v, want %q", got, err, want)
		}
	}
}

func TestAFailedSanitizeIsTriedAgain(t *testing.T) {
	for name, tc := range map[string]struct {
		drive      drive
		unreadable bool
		opcodes    []uint8
		want       string
	}{
		"before a format, which it would refuse": {drive{oacs: 2, fna: 4, sanicap: 2, active: one, states: []byte{3, 1}}, false, []uint8{0x84, 0x80}, "<nil>"},
		"once":                                   {drive{oacs: 2, fna: 4, sanicap: 1, active: one, states: []byte{3}}, false, []uint8{0x84}, "replace the drive"},
		"not beside another namespace":           {drive{oacs: 2, sanicap: 3, active: two, states: []byte{3}}, true, nil, "run 'nvme sanitize' yourself"},
		"where a cleared failure is no bar":      {drive{oacs: 2, sanicap: 3, active: two, states: []byte{3}}, false, []uint8{0x80}, "<nil>"},
	} {
		d := &tc.drive
		if d.disk = used(t, 1<<20); tc.unreadable {
			file, err := os.OpenFile(d.disk.Name(), os.O_WRONLY, 0)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { file.Close() })
			d.disk.File = file
		}
		_, err := d.disk.erase(t.Context(), &nvme{1, d.send, func() {}})
		sent := slices.EqualFunc(d.sent, tc.opcodes, func(c command, opcode uint8) bool { return c.opcode == opcode })
		if !sent || !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("%s: got %v after %+v, want %q after %#x", name, err, d.sent, tc.want, tc.opcodes)
		}
	}
}

func TestDisksReturnsThoseThatAreDone(t *testing.T) {
	const size = 3<<20 + 512
	good, bad := used(t, size), used(t, size)
	bad.Close()
	erased, err := Disks(t.Context(), []*os.File{bad.File, good.File}, func() {})
	if err == nil || !strings.Contains(err.Error(), bad.Name()) || len(erased) != 1 || erased[0].Name != good.Name() || erased[0].Method != lease.Overwrite {
		t.Errorf("got %+v and %v", erased, err)
	}
	if !bytes.Equal(content(t, good), make([]byte, size)) {
		t.Error("the disk is not all zeros")
	}
}

func TestOverwriteReadsBackAndStops(t *testing.T) {
	d := used(t, 1<<20)
	d.progress = func() { _, _ = d.WriteAt([]byte(secret), 777) } // the check below shows that it was written
	if _, err := d.erase(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "do not read back") {
		t.Errorf("a disk that keeps data gives %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := d.erase(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled erase gives %v", err)
	}
}

func TestMarkersSpanAnyDisk(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		size := markerBytes + random.Int64N(1<<random.IntN(51))
		p := markerPlaces(size)
		if rest := size - p[len(p)-1]; p[0] != 0 || rest < markerBytes || rest >= 2*markerBytes || !slices.IsSorted(p) || len(slices.Compact(p)) != len(p) {
			t.Fatalf("a disk of %d bytes has markers at %v", size, p)
		}
	}
}

func TestPassthruIsTheKernels(t *testing.T) {
	var p passthru
	got := []uintptr{unsafe.Offsetof(p.namespace), unsafe.Offsetof(p.data), unsafe.Offsetof(p.dataBytes), unsafe.Offsetof(p.dwords), unsafe.Offsetof(p.timeoutMS), unsafe.Sizeof(p)}
	if want := []uintptr{4, 24, 36, 40, 64, 72}; !slices.Equal(got, want) {
		t.Errorf("the layout is %v, want %v", got, want)
	}
}
