package lease

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func FuzzRecord(f *testing.F) {
	for _, record := range []string{
		`{"nonce":"n","journal":"j","state":"cleaningFailed","binding":"b","stopped":true,"request":{"id":"r","outcome":"failed"}}`,
		`{"nonce":"n","state":"journalDamaged","renew":"AQI=","certificateExpires":"2030-01-02T03:04:05+01:00","addresses":["192.0.2.1"]}`,
		`{"nonce":"n","journal":"j","state":"idle","timings":[{"step":"s","nanoseconds":1}],"inventory":{"cpus":2,"disks":[{"name":"sda"}]},"bmc":{"power":"on"}}`,
		`{"formats":["script"],"critical":true}`,
		`{"verb":"provision","binding":"b","nonce":"n","sealed":"AQI=","format":"script","Bootstrap":"AQI="}`,
		`{"verb":"clean","request":"r","expires":"2030-01-02T03:04:05Z","nonce":"n"}`,
		`{"verb":"clean","request":"r","expires":"2030-01-02T03:04:05+24:00"}`,
		`{"verb":"clean","request":"r","expires":"` + strings.Repeat("9", 600) + `"}`,
		`{"message":"no Host","old":"AQI=","new":"AwQ="}`,
	} {
		f.Add([]byte(`{"version":1,"record":` + record + `}`))
	}
	key, err := newNonceKey()
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		refusedOrReadsBack[Report](t, reportSlot, data)
		refusedOrReadsBack[Claim](t, claimSlot, data)
		refusedOrReadsBack[notice](t, noticeSlot, data)
		refusedOrReadsBack[certificate](t, certificateSlot, data)
		if stored := refusedOrReadsBack[sealedOrder](t, orderSlot, data); stored != nil {
			o, _ := key.open(*stored)
			if _, runs := o.(ProvisionOrder); runs {
				t.Errorf("an order that nobody sealed to this agent gives it something to run: %+v", o)
			}
		}
	})
}

// refusedOrReadsBack returns the record, or nil if the data is refused.
func refusedOrReadsBack[R record](t *testing.T, s slot, data []byte) *R {
	t.Helper()
	r, err := decode[R](s, data)
	if err != nil {
		// It goes into a report or a condition, and either has a limit.
		if text := err.Error(); r != nil || len(text) > 1024 || !utf8.ValidString(text) || !strings.Contains(text, string(s)) {
			t.Errorf("%s: got %v and the error %q, want only a short error that names the record", s, r, text)
		}
		return nil
	}
	var head struct{ Version int }
	if err := json.Unmarshal(data, &head); err != nil || head.Version != version {
		t.Errorf("%s: a record of version %d was read (%v)", s, head.Version, err)
	}
	if escaped := len(`\u003c`) * len(data); escaped >= sizeLimit(s) {
		return r // it may be cut or refused
	}
	written, err := encode(s, *r)
	if err != nil {
		t.Errorf("%s was read as %+v, and then: %v", s, *r, err)
		return r
	}
	again, err := decode[R](s, []byte(written))
	if diff := cmp.Diff(r, again, cmpopts.EquateEmpty()); err != nil || diff != "" {
		t.Errorf("%s does not read back: %v\n%s", s, err, diff)
	}
	return r
}

func FuzzChecksum(f *testing.F) {
	for text := range checksumFiles {
		f.Add(sumWords.Replace(text), "/v2/x86/os.raw")
	}
	released := regexp.MustCompile(`^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$`)
	f.Fuzz(func(t *testing.T, text, path string) {
		for _, read := range []func(string, string) (Sum, error){ParseSum, FindSum} {
			sum, err := read(text, path)
			if windows, _ := read("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"), path); windows != sum {
				t.Errorf("got %q, but %q with a BOM and CRLF", sum, windows)
			}
			if err != nil {
				if _, err := read(text+"hunter2", path+"hunter2"); err != nil && strings.Contains(err.Error(), "hunter2") {
					t.Errorf("the error quotes its input: %v", err)
				}
				continue
			}
			if again, _ := ParseSum(string(sum), ""); again != sum || !released.MatchString(string(sum)) {
				t.Errorf("%q is not the form that every agent reads", sum)
			}
			if digits := string(sum[len("sha256:"):]); !strings.Contains(strings.ToLower(strings.Map(plainSpace, text)), digits) {
				t.Errorf("%q is not in the text", sum)
			}
		}
	})
}
