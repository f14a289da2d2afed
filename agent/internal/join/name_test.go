package join

import "testing"

func TestNameFromHostname(t *testing.T) {
	for hostname, want := range map[string]string{
		"Worker-0.Example": "worker-0.example", "localhost-1": "localhost-1",
		"localhost": "", "LocalHost.localdomain": "", "worker_0": "", "(none)": "", "": "",
	} {
		if got, err := nameFromHostname(hostname); got != want || (err == nil) == (want == "") {
			t.Errorf("%q: got %q, %v; want %q", hostname, got, err, want)
		}
	}
}
