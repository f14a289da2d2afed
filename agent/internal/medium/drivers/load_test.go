package drivers

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestEveryDeviceGetsItsDriver(t *testing.T) {
	loaded := make(chan string, 3)
	l := Loader{
		index: parse("sdhci.ko:\nmmc_block.ko:\nuas.ko:\n", "alias pci:v1* sdhci\nalias mmc:block mmc_block\nalias usb:v2* uas\n", ""),
		tried: map[string]error{}, sys: t.TempDir(), seen: map[string]bool{},
		insert: func(file, _ string) error { loaded <- nameOf(file); return nil },
	}
	appear := func(file, content string) {
		t.Helper()
		for _, f := range [][2]string{{file, content}, {"kernel/uevent_seqnum", file}} {
			name := filepath.Join(l.sys, f[0])
			if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(name, []byte(f[1]), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	want := func(driver string) {
		t.Helper()
		select {
		case got := <-loaded:
			if got != driver {
				t.Errorf("got %s, want %s", got, driver)
			}
		case <-time.After(20 * time.Second):
			t.Errorf("%s is not loaded", driver)
		}
	}
	appear("bus/mmc/devices/mmc0:0001/uevent", "MMC_TYPE=MMC\nMODALIAS=mmc:block\n")
	appear("bus/pci/devices/0000:00:1a.0/modalias", "pci:v1d1\n")
	l.Settle(t.Context(), slog.New(slog.DiscardHandler))
	want("mmc_block")
	want("sdhci")
	appear("bus/usb/devices/1-1:1.0/modalias", "usb:v2p1\n")
	want("uas")
}
