package firstboot

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/rootfs/mounttest"
	"github.com/hostlease/hostlease/lease"
)

func TestWaitReportsCloudInitsResult(t *testing.T) {
	const fine, failed = `{"v1": {"errors": []}}`, `{"v1": {"errors": ["Runparts: 1 failures"]}}`
	for name, tc := range map[string]struct {
		result, want string
		files        []string
	}{
		"success":       {result: fine},
		"kubeadm ended": {result: fine, files: []string{sentinelDue, userdata.Sentinel}},
		"kubeadm not":   {fine, "has not written", []string{sentinelDue}},
		"no output":     {failed, "Runparts: 1 failures; see " + outputLog, nil},
		"output":        {failed, "ends:\nno route", []string{outputLog}},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := &config.Config{Root: t.TempDir()}
			for _, path := range tc.files {
				write(t, c.Root+path, "no route\a\n2026 - cc_scripts_user.py[WARNING]: Failed to run module scripts-user\nfingerprints")
			}
			done := make(chan error, 1)
			go func() { done <- Wait(t.Context(), c, lease.Script) }()
			if synctest.Wait(); len(done) > 0 {
				t.Fatalf("%s: it ended before cloud-init: %v", name, <-done)
			}
			write(t, c.Root+runFolder+"/result.json", tc.result)
			if err := <-done; (err == nil) != (tc.want == "") || err != nil && (!strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "fingerprints")) {
				t.Errorf("%s: got %v, want %q", name, err, tc.want)
			}
		})
	}
}

func TestSuccessIsJudgedAsInPlace(t *testing.T) {
	const runcmd, files = "('scripts_user', RuntimeError('Runparts: 1 failures (runcmd)'))", "('write_files', OSError())"
	const makes, merged = "#cloud-config\nruncmd: [touch " + userdata.Sentinel + "]", "#cloud-config\n\n# from 1 files\n# bootstrap\n"
	for name, tc := range map[string]struct{ data, merged, fault, want string }{
		"a command failed after kubeadm": {makes, merged, runcmd, ""},
		"a file was not written":         {makes, merged, files, "write_files"},
		"a script chose to fail":         {"#!/bin/sh\ntouch " + userdata.Sentinel, "", runcmd, "Runparts"},
		"the data was skipped":           {makes, "", runcmd, "has skipped the cloud-config bootstrap"},
		"there was nothing to merge":     {"#cloud-config\n", "", runcmd, ""},
	} {
		r := request(t, lease.CloudConfig, tc.data)
		c, carried := r.Config, must(agentFiles(r, must(readUsers(r))))
		c.StateDir = t.TempDir()
		write(t, markerPath(c), string(carried[len(carried)-1].data))
		write(t, c.Root+userdata.Sentinel, "")
		write(t, c.Root+cloudFolder+"/instance/cloud-config.txt", tc.merged)
		write(t, c.Root+runFolder+"/result.json", `{"v1": {"errors": ["`+tc.fault+`"]}}`)
		if err := Wait(t.Context(), c, r.Format); (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}

func TestKubeadmsSuccessOutlastsAReboot(t *testing.T) {
	c := &config.Config{Root: t.TempDir()}
	write(t, c.Root+sentinelDue, "")
	write(t, c.Root+userdata.Sentinel, "")
	for range 2 {
		write(t, c.Root+runFolder+"/result.json", "{}")
		if err := errors.Join(Wait(t.Context(), c, lease.CloudConfig), os.RemoveAll(c.Root+"/run")); err != nil {
			t.Error(err)
		}
	}
}

func TestWaitEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		c := &config.Config{Root: t.TempDir()}
		if ignition, script := Wait(ctx, c, lease.Ignition), Wait(ctx, c, lease.Script); ignition != nil || !errors.Is(script, context.DeadlineExceeded) {
			t.Errorf("got %v for Ignition, and %v for a script", ignition, script)
		}
	})
}

const markerV1 = `{"version":1,"binding":"b1","format":"script"}`

func TestForgetActsOnlyOnOurInstall(t *testing.T) {
	c := &config.Config{Root: t.TempDir(), StateDir: t.TempDir(), Clean: config.Clean{KeepPaths: []string{outputLog}}}
	userData, disabled := write(t, c.Root+cloudFolder+"/instance/user-data.txt", secret), c.Root+"/etc/cloud/cloud-init.disabled"
	kept, linked := write(t, c.Root+outputLog, "kept"), write(t, c.Root+"/data/file", "kept")
	write(t, c.Root+"/run/kubeadm/join.yaml", secret)
	if err := os.Symlink("/data", c.Root+runFolder); err != nil {
		t.Fatal(err)
	}
	if err := Forget(t.Context(), c); err != nil || !exists(userData) || exists(disabled) {
		t.Fatalf("another's system was changed: %v", err)
	}
	for _, bad := range []string{`{"version":2}`, "{"} {
		write(t, markerPath(c), bad)
		if err := Forget(t.Context(), c); err == nil || !exists(userData) {
			t.Fatalf("the marker %s was taken for ours: %v", bad, err)
		}
	}
	write(t, markerPath(c), markerV1)
	for range 2 {
		if err := Forget(t.Context(), c); err != nil || exists(userData) || exists(c.Root+"/run/kubeadm") || !exists(disabled) || !exists(kept) || !exists(linked) {
			t.Fatalf("too much or too little is gone: %v", err)
		}
	}
}

func TestForgetEntersNoMount(t *testing.T) {
	bind := mounttest.Isolate(t)
	c, disk := &config.Config{Root: t.TempDir(), StateDir: t.TempDir()}, t.TempDir()
	write(t, markerPath(c), markerV1)
	write(t, c.Root+cloudFolder+"/disk/a", "")
	data := write(t, disk+"/data", "kept")
	bind(disk, c.Root+cloudFolder+"/disk")
	if err := Forget(t.Context(), c); err == nil || !strings.Contains(err.Error(), "mount point") || !exists(data) {
		t.Errorf("got %v", err)
	}
}
