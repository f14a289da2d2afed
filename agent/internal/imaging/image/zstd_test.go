package image

import (
	"bufio"
	"bytes"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func TestSpelledZerosDecodeTheSame(t *testing.T) {
	random, source := rand.New(rand.NewPCG(1, 2)), rand.NewChaCha8([32]byte{})
	decode := func(r io.Reader) ([]byte, bool) {
		d, _ := zstd.NewReader(r, zstd.WithDecoderMaxWindow(maxZstdWindow))
		defer d.Close()
		content, err := io.ReadAll(d)
		return content, err == nil
	}
	spelled := 0
	for round := range 150 {
		var stream bytes.Buffer
		for range 1 + random.IntN(3) {
			stream.WriteString([]string{"", "\x50\x2a\x4d\x18\x04\x00\x00\x00\x02\x00\x10\x00"}[random.IntN(2)]) // a skippable frame that looks like a run
			w, _ := zstd.NewWriter(&stream, zstd.WithEncoderCRC(round%2 == 0), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
			for range random.IntN(5) {
				part := bytes.Repeat([]byte{byte(random.IntN(2))}, random.IntN(500<<10))
				_, _ = source.Read(part[:min(len(part), random.IntN(3)*100)])
				_, _ = w.Write(part)
			}
			w.Close()
		}
		packed := stream.Bytes()
		if at := random.IntN(len(packed) + 1); round%3 == 1 {
			packed = packed[:at]
		} else if round%3 == 2 && at < len(packed) {
			packed[at] ^= 1 << random.IntN(8)
		}
		longer, err := io.ReadAll(&spelledZeros{r: bufio.NewReader(bytes.NewReader(packed))})
		if len(longer) > len(packed) {
			spelled++
		}
		want, wantOK := decode(bytes.NewReader(packed))
		if got, ok := decode(bytes.NewReader(longer)); err != nil || ok != wantOK || ok && !bytes.Equal(got, want) {
			t.Fatalf("round %d: %d bytes (%t, %v), want %d (%t)", round, len(got), ok, err, len(want), wantOK)
		}
	}
	if spelled < 20 {
		t.Errorf("only %d streams had a run of zeros spelled out", spelled)
	}
}
