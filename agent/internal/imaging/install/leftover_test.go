package install

import (
	"fmt"
	"strings"
	"testing"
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
			if _, err := (&installation{root: s.root}).chooseDisk(s.job); !strings.Contains(fmt.Sprint(err), tc.want) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
		})
	}
}
