package supervise

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestOffsetsOutlastRotations(t *testing.T) {
	const limit = 256 << 10
	r, dice, all := run(t.TempDir()), rand.NewChaCha8([32]byte{}), make([]byte, 4*outputBytes)
	_, _ = dice.Read(all)
	for end := 0; end < len(all); {
		from := end
		end = min(len(all), end+1+int(dice.Uint64()%(64<<10)))
		r.store(all[from:end])
		offset, got, err := r.output(limit)
		if want := max(0, end-limit); err != nil || offset != int64(want) || !bytes.Equal(got, all[want:end]) {
			t.Fatalf("after %d bytes: got %d from %d, %v", end, len(got), offset, err)
		}
	}
}
