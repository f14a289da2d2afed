package image

import (
	"crypto/sha512"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"
)

const (
	toQcow2    = "qemu-img convert -f raw -O qcow2 "
	toFixedVHD = "qemu-img convert -f raw -O vpc -o subformat=fixed,force_size "
	toSparse   = "cp --sparse=always in disk.raw; "
)

func TestFormats(t *testing.T) {
	data := sample(1, 5<<20+512)
	for name, script := range map[string]string{
		"raw":               "cp in out",
		"zstd":              "zstd in -o out",
		"zstd long":         "zstd --long=27 <in | cat >out",
		"zstd frames":       `printf 'P*M\030\0\0\0\0' >out; head -c 999 in | zstd >>out; tail -c +1000 in | zstd >>out`,
		"gzip members":      "head -c 999 in | gzip >out; tail -c +1000 in | gzip >>out",
		"xz -9":             "xz -9 <in >out",
		"xz blocks":         "xz -0 --block-size=1MiB <in >out",
		"qcow2":             toQcow2 + "in out",
		"qcow2 version 2":   toQcow2 + "-o compat=0.10,cluster_size=512 in out",
		"qcow2 deflate":     toQcow2 + "-c in out",
		"qcow2 zstd":        toQcow2 + "-c -o compression_type=zstd,cluster_size=2M in out",
		"qcow2 small zstd":  toQcow2 + "-c -o compression_type=zstd in out",
		"qcow2 subcluster":  toQcow2 + "-o extended_l2=on in out",
		"qcow2 snapshot":    toQcow2 + "in out; qemu-img snapshot -c a out",
		"qcow2 in gzip":     toQcow2 + "in q; gzip <q >out",
		"bzip2 streams":     "head -c 999 in | bzip2 >out; tail -c +1000 in | bzip2 >>out",
		"fixed VHD":         toFixedVHD + "in out",
		"fixed VHD in zstd": toFixedVHD + "in v; zstd v -o out",
		"fixed VHD in tar":  toFixedVHD + "in os.vhd; tar czf out os.vhd",
		"tar":               "mv in OS.IMG; tar cf out OS.IMG",
		"tar of version 7":  "mv in disk.raw; tar cf out --format=v7 disk.raw",
		"tar, GNU sparse":   toSparse + "tar cSzf out --format=oldgnu disk.raw",
		"tar, PAX sparse":   toSparse + "tar cSf - --format=pax disk.raw | xz -0 >out",
		"tar in bzip2":      toSparse + "tar cSf - disk.raw | bzip2 >out",
		"tar with extras":   "mkdir d; mv in d/os.raw; cd d; echo a | tee README ._os.raw os.raw.sha256; ln -s os.raw latest.raw; tar cf ../out .",
		"qcow2 in tar":      toQcow2 + "in q; tar cf - q | zstd >out",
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
		"empty":            {": >out", Limits{}, "it is empty"},
		"no disk":          {"mv in README; tar czf out README", Limits{}, `holds no disk, only ["README"]`},
		"two disks":        {"cp in a.raw; cp in b.img; tar czf out a.raw b.img", Limits{}, `several disks, "a.raw" and "b.img"`},
		"root file system": {"mkdir d; mv in d/initrd.img; cd d; touch $(seq 200); tar czf ../out .", Limits{}, "root file system"},
		"tar in tar":       {"tar cf a.img in; tar cf out a.img", Limits{}, "a tar inside a tar"},
		"OVA":              {"qemu-img convert -f raw -O vmdk in a.vmdk; echo >a.ovf; tar cf out a.ovf a.vmdk", Limits{}, "a VMDK"},
		"cut tar":          {"mv in a.raw; tar cf - a.raw | head -c 1049088 >out", Limits{}, "cannot be unpacked"},
		"cut VHD":          {toFixedVHD + "in v; tail -c +513 v >out", Limits{}, "VHD footer"},
		"large VHD":        {toFixedVHD + "in out", Limits{Disk: size - 1}, ErrDisk.Error()},
		"large tar":        {"truncate -s 1T a.raw; tar cSf out a.raw", Limits{Disk: size}, ErrDisk.Error()},
		"large extra":      {"mv in a.raw; truncate -s 80M b; tar cf - a.raw b | zstd >out", Limits{Disk: size}, ErrDisk.Error()},
		"twice":            {"gzip <in | zstd >out", Limits{}, "compressed twice"},
		"window":           {"cat in | zstd --long=28 >out", Limits{}, "zstd window"},
		"dictionary":       {"xz --lzma2=preset=0,dict=96MiB <in >out", Limits{}, "xz dictionary"},
		"backing file":     {"qemu-img create -f qcow2 -b in -F raw out", Limits{}, "with a backing file"},
		"data file":        {"qemu-img create -f qcow2 -o data_file=d out 1M", Limits{}, "with an external data file"},
		"encryption":       {"qemu-img create -f qcow2 --object secret,id=s,data=x -o encrypt.format=aes,encrypt.key-secret=s out 1M", Limits{}, "with encryption"},
		"cut qcow2":        {toQcow2 + "in q; head -c 1000000 q >out", Limits{}, "cannot be unpacked"},
		"large raw":        {"cp in out", Limits{Disk: size - 1}, ErrDisk.Error()},
		"large stream":     {"gzip <in >out", Limits{Disk: size - 1}, ErrDisk.Error()},
		"large qcow2":      {"qemu-img create -f qcow2 out 8T", Limits{Disk: 1 << 40}, ErrDisk.Error()},
		"memory":           {"zstd in -o out", Limits{Memory: size - 1}, ErrMemory.Error()},
		"scratch counts":   {toQcow2 + "in out", Limits{Memory: size * 3 / 2}, ErrMemory.Error()},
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
	for _, tool := range []string{"zstd", "gzip", "bzip2", "xz -0 --block-size=100", "cp in a.raw; tar cf a.tar a.raw; mv a.tar in; gzip"} {
		t.Run(tool, func(t *testing.T) {
			packed := pack(t, dirt(250), tool+" <in >out")
			raw, err := stage(t, local(t, packed), Limits{})
			must(t, err)
			wantContent(t, raw.Name(), dirt(250))
			for cut := 6; cut < len(packed); cut++ {
				if _, err := stage(t, local(t, packed[:cut]), Limits{}); err == nil {
					t.Errorf("the first %d of %d bytes were taken", cut, len(packed))
				}
			}
		})
	}
}

func TestDamageInTransitIsAWrongChecksum(t *testing.T) {
	for _, script := range []string{"zstd <in >out", "gzip <in >out", "xz -0 <in >out", "bzip2 <in >out", "mv in a.raw; tar cf out a.raw", toQcow2 + "in out"} {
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
	const convert = "qemu-img convert -f raw -O "
	for script, want := range map[string]string{
		convert + "vpc in out":                                 "a dynamic VHD; convert it with 'qemu-img convert -f vpc -O raw",
		convert + "vhdx in out":                                "a VHDX; convert it with 'qemu-img convert -f vhdx -O raw",
		convert + "vmdk in out":                                "a VMDK; convert it with 'qemu-img convert -f vmdk -O raw",
		convert + "vmdk -o subformat=monolithicFlat in out":    "a VMDK's descriptor",
		convert + "vdi in out":                                 "a VDI",
		convert + "qed in out":                                 "a QED",
		convert + "parallels in out":                           "a Parallels disk",
		"xz --format=lzma <in >out":                            "lzma",
		`printf 'version https://git-lfs.example/spec' >out`:   "Git LFS",
		`printf 'PK\3\4' >out`:                                 "a zip archive; unpack it with 'unzip",
		`head -c 32768 in >out; printf '\1CD001\1' >>out`:      "an ISO",
		`printf '\n<!doctype html><title>Log in</title>' >out`: "a web page",
	} {
		_, err := stage(t, local(t, pack(t, make([]byte, chunk), script)), Limits{})
		wantError(t, err, want)
	}
}

// The footer may lie in the last buffer, across two, or alone in one.
func TestFixedVHDOfAnySize(t *testing.T) {
	for _, size := range []int{512, chunk - 512, chunk, chunk + 512, 2 * chunk} {
		raw, err := stage(t, local(t, pack(t, dirt(size), toFixedVHD+"in out")), Limits{Disk: int64(size)})
		must(t, err)
		wantContent(t, raw.Name(), dirt(size))
	}
}

func TestADiskInATarIsKnownByItsBootSector(t *testing.T) {
	disk := slices.Concat(dirt(510), []byte{0x55, 0xaa}, dirt(1024))
	raw, err := stage(t, local(t, pack(t, disk, "head -c 514 in >vmlinuz; printf HdrS >>vmlinuz; truncate -s 2048 vmlinuz; tar cf out vmlinuz in")), Limits{})
	must(t, err)
	wantContent(t, raw.Name(), disk)
}
