package install

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/lease"
)

func TestNoEarlierSystemStaysOnAnotherDisk(t *testing.T) {
	const refused = `serialNumber "data") holds an earlier system`
	table := func(text string) string { return "printf '" + text + "' | sfdisk -q dev/vda" }
	for name, tc := range map[string]struct {
		script string
		isData bool
		want   string
	}{
		"one for UEFI":         {table(`label: gpt\ntype=U`), false, refused},
		"one for a BIOS":       {table(`label: gpt\ntype=21686148-6449-6E6F-744E-656564454649`), false, refused},
		"one with an MBR":      {table(`label: dos\ntype=fd, bootable`), false, refused},
		"one that only GRUB":   {table(`label: dos\ntype=83`) + "; printf GRUB | dd of=dev/vda conv=notrunc", false, refused},
		"a disk that is dead":  {"rm dev/vda; mkdir dev/vda", false, "cannot be read"},
		"an operator's data":   {table(`label: gpt\ntype=L`), false, "<nil>"},
		"data with an MBR":     {table(`label: dos\ntype=83`), false, "<nil>"},
		"a guest on wipeDisks": {table(`label: gpt\ntype=U`), true, "<nil>"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			if s.shell(tc.script); !tc.isData {
				s.job.WipeDisks = nil
			}
			if _, err := (&installation{root: s.root}).chooseDisks(s.job); !strings.Contains(fmt.Sprint(err), tc.want) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
		})
	}
}

func TestOnlyANamedDiskIsErased(t *testing.T) {
	for name, tc := range map[string]struct {
		erase           []string
		isData, noLeave bool
		isDead          bool
		want            string
	}{
		"a mirror's other half": {erase: []string{"data"}},
		"with the system disk":  {erase: []string{"system", "data", "data"}},
		"none":                  {want: "--erase-disk"},
		"a mistyped one":        {erase: []string{"data", "dat"}, want: `"dat" matches 0 disks`},
		"an empty name":         {erase: []string{""}, want: "matches 0 disks"},
		"a kernel's name":       {erase: []string{"vda"}, want: "matches 0 disks"},
		"a data disk":           {erase: []string{"data"}, isData: true, want: "clean.wipeDisks"},
		"a dead one":            {erase: []string{"dead"}, isDead: true, want: "cannot be read"},
		"without leave":         {erase: []string{"data"}, noLeave: true, want: "has ended"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			if s.job.EraseDisks = tc.erase; !tc.isData {
				s.job.WipeDisks = nil
			}
			if tc.noLeave {
				s.refuses = lease.InstallWriting
			}
			s.shell(`printf 'label: gpt\ntype=U' | sfdisk -q dev/vda`)
			if tc.isDead {
				s.job.EraseDisks = append(s.job.EraseDisks, "data")
				s.shell("mkdir dev/vdc; cp -r sys/block/vda sys/block/vdc; printf dead >sys/block/vdc/serial")
			}
			before := s.state("vda", "vdb")
			switch err := s.run(); {
			case tc.want != "" && (!strings.Contains(fmt.Sprint(err), tc.want) || s.state("vda", "vdb") != before):
				t.Errorf("got %v, want %q; or a disk has changed", err, tc.want)
			case tc.want == "" && (err != nil || len(bytes.TrimLeft(s.read("dev/vda"), "\x00")) > 0):
				t.Errorf("got %v; or the disk is not all zeros", err)
			}
		})
	}
}
