package medium

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/agent/mediumtest"
)

func TestLargeFirmwareIsKeptOrNamed(t *testing.T) {
	t.Parallel()
	firmware := make([]byte, 2*megabyte)
	must(rand.NewChaCha8([32]byte{}).Read(firmware))
	files := mediumtest.Debian()
	files["proc/self/exe"], files["lib/firmware/big/a.bin"] = "agent", string(firmware)
	files[modules+"/kernel/drivers/net/ethernet/card.ko"] = mediumtest.Module("card.bin", "big/a.bin")
	root, tight := tree(t, files), bounds{most: espBytes + megabyte}

	for name, r := range map[string]recipe{"a slow one": {bounds: bounds{most: forBMC.most}}, "one for a stick": {bounds: tight, manual: true}} {
		out := t.TempDir() + "/medium.iso"
		if check(t, build(t.Context(), root, r, out)); bootFrom(t, out).initrd["lib/firmware/big/a.bin"] != string(firmware) {
			t.Errorf("%s lacks the firmware", name)
		}
	}
	folder := t.TempDir()
	err := build(t.Context(), root, recipe{bounds: tight}, folder+"/medium.iso")
	if left := must(os.ReadDir(folder)); len(left) > 0 || !strings.Contains(fmt.Sprint(err), "the largest is /lib/firmware/big with 2 MB, ") {
		t.Errorf("one that is too large gives %v, and leaves %v", err, left)
	}
}
