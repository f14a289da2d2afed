package machineapi

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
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
		switch w, err := Requirements(nil, nil, "", &image, false); {
		case err == nil && w.Image.Checksum != words.Replace(want.checksum):
			t.Errorf("%s: got %q, want %+v", fields, w.Image.Checksum, want)
		case err != nil && (want.problem == "" || !strings.Contains(err.Error(), want.problem) || strings.Contains(err.Error(), "Secret")):
			t.Errorf("%s: got %v, want %+v", fields, err, want)
		}
	}
}

func TestMinimumAndSpreadBy(t *testing.T) {
	for text, want := range map[string]struct {
		minimum binding.Hardware
		problem string
	}{
		`{"minimum":{}}`: {},
		`{"minimum":{"cpu":0,"memory":0},"spreadBy":"example.com/rack"}`: {},
		`{"minimum":{"cpu":16,"memory":"64Gi","gpus":2}}`:                {minimum: binding.Hardware{CPUs: 16, MemoryGiB: 64, GPUs: 2}},
		`{"minimum":{"cpu":"1500m","memory":"64G"}}`:                     {minimum: binding.Hardware{CPUs: 2, MemoryGiB: 60}},
		`{"minimum":{"memory":1073741825}}`:                              {minimum: binding.Hardware{MemoryGiB: 2}},

		`{"minimum":{"cpu":-1}}`:        {problem: "minimum.cpu is -1"},
		`{"minimum":{"cpu":"16Gi"}}`:    {problem: "minimum.cpu is 16Gi"},
		`{"minimum":{"memory":64}}`:     {problem: "with a unit"},
		`{"minimum":{"memory":"64m"}}`:  {problem: "with a unit"},
		`{"minimum":{"memory":"-1Gi"}}`: {problem: "minimum.memory is -1Gi"},
		`{"minimum":{"memory":"7Ei"}}`:  {problem: "minimum.memory is 7Ei"},
		`{"minimum":{"gpus":-1}}`:       {problem: "minimum.gpus"},
		`{"minimum":{"gpus":2000000}}`:  {problem: "minimum.gpus"},
		`{"spreadBy":"rack,row"}`:       {problem: "spreadBy"},
	} {
		var spec v1alpha1.MachineProviderSpec
		if err := json.Unmarshal([]byte(text), &spec); err != nil {
			t.Fatal(err)
		}
		switch w, err := Requirements(nil, spec.Minimum, spec.SpreadBy, nil, false); {
		case err == nil && (want.problem != "" || w.Minimum != want.minimum || w.SpreadBy != spec.SpreadBy):
			t.Errorf("%s: got %+v, want %+v", text, w, want)
		case err != nil && (want.problem == "" || !strings.Contains(err.Error(), want.problem)):
			t.Errorf("%s: got %v, want %+v", text, err, want)
		}
	}
}
