package etcdserver

import (
	"os"
	"path/filepath"
	"strings"
)

const folderPrefix = "hostlease-etcd-"

// folderForThisBoot also removes those of earlier boots. Nothing in them was
// synced, so a power cut may have torn them, and all of it is rebuilt anyway.
func folderForThisBoot(dataDir string) (string, error) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", err
	}
	current := folderPrefix + strings.TrimSpace(string(boot))
	entries, err := os.ReadDir(dataDir)
	for _, entry := range entries {
		if name := entry.Name(); err == nil && name != current && strings.HasPrefix(name, folderPrefix) {
			err = os.RemoveAll(filepath.Join(dataDir, name))
		}
	}
	return filepath.Join(dataDir, current), err
}
