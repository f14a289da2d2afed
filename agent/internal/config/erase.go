package config

import "fmt"

// The kinds of clean.erase. An empty one is MetadataErase.
const (
	// MetadataErase makes a disk look empty.
	MetadataErase Erase = "metadata"
	// SecureErase destroys all that it holds.
	SecureErase Erase = "secure"
)

func (c Clean) checkErase() error {
	if c.Erase != "" && c.Erase != MetadataErase && c.Erase != SecureErase {
		return fmt.Errorf("clean.erase is %q; write %s or %s", c.Erase, MetadataErase, SecureErase)
	}
	return nil
}

// Disks are the system's, if they are named.
func (i Image) Disks() []string {
	if i.Disk == "" {
		return nil
	}
	return append([]string{i.Disk}, i.WipeDisks...)
}
