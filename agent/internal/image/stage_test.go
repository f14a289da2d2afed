package image

import (
	"crypto/sha512"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const toQcow2 = "qemu-img convert -f raw -O qcow2 "

func TestFormats(t *testing.T) {
	data := sample(1, 5<<20+512)
	for name, script := range map[string]string{
		"raw":              "cp in out",
		"zstd":             "zstd in -o out",
		"zstd long":        "zstd --long=27 <in | cat >out",
		"zstd frames":      `printf 'P*M\030\0\0\0\0' >out; head -c 999 in | zstd >>out; tail -c +1000 in | zstd >>out`,
		"gzip members":     "head -c 999 in | gzip >out; tail -c +1000 in | gzip >>out",
		"xz -9":            "xz -9 <in >out",
		"xz blocks":        "xz -0 --block-size=1MiB <in >out",
		"qcow2":            toQcow2 + "in out",
		"qcow2 version 2":  toQcow2 + "-o compat=0.10,cluster_size=512 in out",
		"qcow2 deflate":    toQcow2 + "-c in out",
		"qcow2 zstd":       toQcow2 + "-c -o compression_type=zstd,cluster_size=2M in out",
		"qcow2 small zstd": toQcow2 + "-c -o compression_type=zstd in out",
		"qcow2 subcluster": toQcow2 + "-o extended_l2=on in out",
		"qcow2 snapshot":   toQcow2 + "in out; qemu-img snapshot -c a out",
		"qcow2 in gzip":    toQcow2 + "in q; gzip <q >out",
	} {
		t.Run(name, func(t *testing.T) {
			raw, err := stage(t, local(t, pack(t, data, script)), Limits{Disk: int64(len(data))})
			must(t, err)
			wantContent(t, raw.Name(), data)
			var stat syscall.Stat_t
			must(t, syscall.Stat(raw.Name(), &stat))
			if stat.Blocks*512 > stat.Size*3/4 {
				t.Errorf("%d blocks are allocated for %d bytes, most of them zeros", stat.Blocks, stat.Size)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	const size = 2 << 20
	for name, tc := range map[string]struct {
		script string
		limits Limits
		want   string
	}{
		"empty":          {": >out", Limits{}, "it is empty"},
		"tar":            {"tar czf out in", Limits{}, "a tar archive"},
		"twice":          {"gzip <in | zstd >out", Limits{}, "compressed twice"},
		"window":         {"cat in | zstd --long=28 >out", Limits{}, "zstd window"},
		"dictionary":     {"xz --lzma2=preset=0,dict=96MiB <in >out", Limits{}, "xz dictionary"},
		"backing file":   {"qemu-img create -f qcow2 -b in -F raw out", Limits{}, "with a backing file"},
		"data file":      {"qemu-img create -f qcow2 -o data_file=d out 1M", Limits{}, "with an external data file"},
		"encryption":     {"qemu-img create -f qcow2 --object secret,id=s,data=x -o encrypt.format=aes,encrypt.key-secret=s out 1M", Limits{}, "with encryption"},
		"cut qcow2":      {toQcow2 + "in q; head -c 1000000 q >out", Limits{}, "cannot be unpacked"},
		"large raw":      {"cp in out", Limits{Disk: size - 1}, ErrDisk.Error()},
		"large stream":   {"gzip <in >out", Limits{Disk: size - 1}, ErrDisk.Error()},
		"large qcow2":    {"qemu-img create -f qcow2 out 8T", Limits{Disk: 1 << 40}, ErrDisk.Error()},
		"memory":         {"zstd in -o out", Limits{Memory: size - 1}, ErrMemory.Error()},
		"scratch counts": {toQcow2 + "in out", Limits{Memory: size * 3 / 2}, ErrMemory.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := stage(t, local(t, pack(t, dirt(size), tc.script)), tc.limits)
			wantError(t, err, tc.want)
		})
	}
}

func TestZerosTakeNoMemory(t *testing.T) {
	data := append(make([]byte, 8<<20), 1)
	_, err := stage(t, Source{"file://" + fileWith(t, data), fmt.Sprintf(" SHA512:%X\r\n", sha512.Sum512(data))}, Limits{Memory: page})
	must(t, err)
}

// A file that was cut before its checksum was taken must not pass for a shorter image.
func TestEveryCutIsRefused(t *testing.T) {
	for _, tool := range []string{"zstd", "gzip", "xz -0 --block-size=100"} {
		t.Run(tool, func(t *testing.T) {
			packed := pack(t, dirt(250), tool+" <in >out")
			for cut := 6; cut < len(packed); cut++ {
				if _, err := stage(t, local(t, packed[:cut]), Limits{}); err == nil {
					t.Errorf("the first %d of %d bytes were taken", cut, len(packed))
				}
			}
		})
	}
}

func TestDamageInTransitIsAWrongChecksum(t *testing.T) {
	for _, script := range []string{"zstd <in >out", "gzip <in >out", "xz -0 <in >out", toQcow2 + "in out"} {
		t.Run(script[:2], func(t *testing.T) {
			packed := pack(t, sample(2, 3<<20), script)
			for _, at := range []int{7, 15, len(packed) / 2, len(packed) - 1} {
				bad := slices.Concat(packed, dirt(3*chunk)) // more than the buffers hold
				bad[at] ^= 0x55
				if _, err := stage(t, Source{fileWith(t, bad), checksum(packed)}, Limits{}); !errors.Is(err, ErrChecksum) {
					t.Errorf("byte %d changed: %v", at, err)
				}
			}
		})
	}
}

func TestWhatIsNoRawDisk(t *testing.T) {
	for want, head := range map[string][]byte{
		"a VHD;": pack(t, make([]byte, chunk), "qemu-img convert -f raw -O vpc in out"),
		"a VDI":  pack(t, make([]byte, chunk), "qemu-img convert -f raw -O vdi in out"),
		"a QED":  pack(t, make([]byte, chunk), "qemu-img convert -f raw -O qed in out"),
		"lzma":   pack(t, make([]byte, chunk), "xz --format=lzma <in >out"),
		"page":   []byte("\n<!doctype html><title>Log in</title>"),
	} {
		if err := checkRaw(head); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
