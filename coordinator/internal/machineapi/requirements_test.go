package machineapi

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

func TestImageChecksum(t *testing.T) {
	digits := strings.Repeat("ab", 32)
	words := strings.NewReplacer("DIGITS", digits, "UPPER", strings.ToUpper(digits), "SHORT", digits[:32], "LONG", strings.Repeat("x", maxURLBytes))
	for fields, want := range map[string]struct{ checksum, problem string }{
		// Every agent reads this one form.
		`"checksum":"UPPER"`:                               {checksum: "sha256:DIGITS"},
		`"checksum":"DIGITS *./os.raw\n"`:                  {checksum: "sha256:DIGITS"},
		`"checksum":"SHA512 (os.raw) = DIGITSDIGITS"`:      {checksum: "sha512:DIGITSDIGITS"},
		`"checksum":"DIGITSDIGITS  other\nDIGITS  os.raw"`: {checksum: "sha256:DIGITS"},
		`"checksum":" https://me:Secret@i/SHA256SUMS\n"`:   {checksum: "https://me:Secret@i/SHA256SUMS"},

		`"checksum":"SHORT"`:                     {problem: "image.checksum: MD5"},
		`"checksum":"ftp://me:Secret@i/SUMS"`:    {problem: "image.checksum"},
		`"checksum":"https://me:Secret#@i/SUMS"`: {problem: "image.checksum"},
		`"checksum":"https://i/LONG"`:            {problem: "the limit"},

		`"checksum":"DIGITS","checksumType":"SHA256","format":"raw"`:     {checksum: "sha256:DIGITS"},
		`"checksum":"DIGITS","checksumType":"auto","diskFormat":"qcow2"`: {checksum: "sha256:DIGITS"},
		`"checksum":"https://i/s","checksumType":"sha512"`:               {checksum: "https://i/s"},
		`"checksum":"DIGITS","checksumType":"sha512"`:                    {problem: "image.checksumType is sha512, but"},
		`"checksum":"https://i/s","checksumType":"md5"`:                  {problem: "image.checksumType: MD5"},
		`"checksum":"DIGITS","checksumType":"crc"`:                       {problem: "image.checksumType"},
		`"checksum":"DIGITS","format":"vmdk"`:                            {problem: "qemu-img convert -f vmdk"},
		`"checksum":"DIGITS","diskFormat":"live-iso"`:                    {problem: "image.diskFormat"},
	} {
		var image v1alpha1.Image
		if err := json.Unmarshal([]byte(`{"url":"https://i/os.raw?sig=Secret",`+words.Replace(fields)+`}`), &image); err != nil {
			t.Fatal(err)
		}
		switch w, err := Requirements(nil, &image, false); {
		case err == nil && w.Image.Checksum != words.Replace(want.checksum):
			t.Errorf("%s: got %q, want %+v", fields, w.Image.Checksum, want)
		case err != nil && (want.problem == "" || !strings.Contains(err.Error(), want.problem) || strings.Contains(err.Error(), "Secret")):
			t.Errorf("%s: got %v, want %+v", fields, err, want)
		}
	}
}
