package firstboot

import (
	"bytes"
	"strings"
	"testing"

	latest "github.com/coreos/ignition/v2/config/v3_5"

	"github.com/hostlease/hostlease/agent/internal/imaging/netconfig"
	"github.com/hostlease/hostlease/lease"
)

func shut(t *testing.T, data Data) []byte {
	t.Helper()
	lock, open := data.Lock(), onDrive(data, driveFolder+"user_data")
	if len(lock.Open) != len(lock.Shut) || bytes.Count(open, lock.Open) != 1 || strings.Contains(read("/proc/self/exe"), string(lock.Open)) {
		t.Fatalf("the gate is %q", lock)
	}
	return bytes.Replace(open, lock.Open, lock.Shut, 1)
}

func TestAShutLockLeavesIgnitionOnlyTheAgent(t *testing.T) {
	files := []installed{{unitPath, 0o644, []byte("[Install]\nWantedBy=multi-user.target\n")}, {programPath, 0o755, []byte("agent")}}
	data := must(forIgnition(request(t, lease.Ignition, `{"ignition":{"version":"3.2.0"}}`), files, netconfig.Network{}))
	got, report, err := latest.ParseCompatibleVersion(shut(t, data))
	if err != nil || len(got.Ignition.Config.Merge) > 0 || len(got.Storage.Files) != 1 || len(got.Systemd.Units) != 1 {
		t.Errorf("got %+v, %v, %s", got, err, report)
	}
}

func TestAShutLockLeavesCloudInitOnlyTheAgent(t *testing.T) {
	for _, user := range []string{"#!/bin/sh\n", "Content-Type: multipart/mixed; boundary=a\n\n--a\n\n#!/bin/sh\n--a\n\n#cloud-config\n--a--\n"} {
		r := request(t, lease.CloudInit, user)
		read := must(readUsers(r))
		data := must(forCloudInit(r, read, []installed{{programPath, 0o755, []byte("agent")}}, netconfig.Network{}))
		open, closed := partsOf(onDrive(data, driveFolder+"user_data")), partsOf(shut(t, data))
		if len(open) != 3+len(read.Parts) || len(closed) != 2 || closed[1].contentType != "text/part-handler" {
			t.Errorf("%q: cloud-init would get %d parts, and with the gate shut %q", user, len(open), closed)
		}
	}
}
