package config

import "testing"

func TestAnEnrolmentMaySpanFiles(t *testing.T) {
	const gate, key = "etcd: {endpoints: ['https://gate:2379']}", "etcd: {certFile: tls.crt, keyFile: tls.key}"
	for _, tc := range []struct {
		own, dropIn string
		enrolled    bool
	}{{"", "", false}, {"", gate, false}, {gate, "", true}, {key, gate, true}, {"name: h", key, true}} {
		d, err := LoadDraft(folderWith(t, map[string]string{"agent.yaml": tc.own, "agent.d/site.yaml": tc.dropIn}))
		if err != nil || d.Enrolled != tc.enrolled {
			t.Errorf("%+v: got %t, %v", tc, d.Enrolled, err)
		}
	}
}
