package config

import "testing"

func TestWipeDisksNeedNamesThatDoNotShift(t *testing.T) {
	for path, shifts := range map[string]bool{
		"/dev/md127": true, "/dev/md0p1": true, "/dev/md/0": true, "/dev/rbd0": true, "/dev/block/8:16": true, "/dev/disk/by-diskseq/3": true,
		"/dev/md/data": false, "/dev/rbd/pool/image": false, "/dev/disk/by-id/md-uuid-1": false, "/dev/mdvg/data": false,
	} {
		c := Config{Clean: Clean{WipeDisks: []string{path}}}
		if err := c.checkWipeDisks(); (err != nil) != shifts {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
