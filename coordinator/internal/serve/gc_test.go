package serve

import "testing"

func TestGarbageIsBoundedAtEverySize(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 400, 32: 200, 128: 100, 384: 50, 4096: 25} {
		if got := gcPercent(liveMiB << 20); got != want {
			t.Errorf("with %d MiB live the heap may grow by %d%%, want %d%%", liveMiB, got, want)
		}
	}
}
