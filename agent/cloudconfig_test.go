package agent_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hostlease/hostlease/lease"
)

// cloudConfig orders a provisioning. Commands find the rig's folder in "..".
func (r *rig) cloudConfig(b lease.BindingID, body string) lease.Agent {
	r.Helper()
	return r.order(lease.ProvisionOrder{
		Tenancy: lease.Tenancy{Binding: b, Machine: "machine", ProviderID: "hostlease://worker-0/" + string(b)},
		Format:  lease.CloudConfig, Bootstrap: []byte("## template: jinja\n#cloud-config\n" + body),
	})
}

func TestCloudConfigOutlastsARestartAndIsUndone(t *testing.T) {
	r := newRig(t)
	pids, gate := r.pipe("pids"), r.pipe("gate")
	r.write("root/etc/hosts", "old\n")
	if claim := r.start().Claim; !slices.Contains(claim.Formats, lease.CloudConfig) {
		t.Errorf("the claim is %+v", claim)
	}
	r.cloudConfig("a", `
write_files:
- {path: /etc/hosts, append: true, content: "{{ ds.meta_data.local_ipv4 }} {{ local_hostname }} {{ provider_id }}\n"}
- {path: /run/cluster-api/placeholder, content: s3cret}
bootcmd:
- echo boot $HOSTLEASE_MACHINE >>../ran
runcmd:
- setsid sleep 600 & echo $! >../pids; read go <../gate
- echo run >>../ran && echo success >"$HOSTLEASE_ROOT/run/cluster-api/bootstrap-success.complete"
`)
	daemon := r.pids(pids)
	r.halt()
	r.want(r.start(), lease.Provisioning, "a", "cloud-config")
	_, err := gate.WriteString("go\n")
	r.must(err)
	r.awaitState(lease.Provisioned)
	r.wantFile("ran", "boot machine\nrun\n")
	r.wantFile("root/etc/hosts", "old\n192.0.2.7 worker-0 hostlease://worker-0/a\n")
	r.wantFile("state/bootstrap", "")
	r.wantRunning(true, daemon...)
	if journal, _ := os.ReadFile(r.path("state/journal.json")); strings.Contains(string(journal)+r.log.String(), "s3cret") {
		t.Error("bootstrap data reached the journal or the log")
	}

	r.halt()
	r.start()
	timings := r.release("a").Report.Timings
	r.wantRunning(false, daemon...)
	r.wantFile("root/etc/hosts", "old\n")
	r.wantFile("root/run", "")
	if len(timings) != 2 || timings[0].Step != "bootstrap" || timings[1].Step != "removal" || timings[0].Duration <= 0 {
		t.Errorf("the timings are %v", timings)
	}
}

func TestBadCloudConfigIsRefusedBeforeTheHook(t *testing.T) {
	r := newRig(t)
	r.hooks("", "")
	r.start()
	got := r.cloudConfig("a", "write_files: [{path: /a}]\nmounts: [[sdb, /data]]")
	r.want(got, lease.ProvisioningFailed, "a", "nothing was run", "mounts[0]: /dev/sdb is not on a disk of clean.wipeDisks")
	r.want(r.release("a"), lease.Idle, "")
	r.wantFile("ran", "")
	r.wantFile("root/a", "")
}

func TestAnOwnerMayComeFromTheHook(t *testing.T) {
	r := newRig(t)
	r.hooks("mkdir -p etc; echo from-hook:x:7:7::/: >etc/passwd", "")
	r.start()
	r.cloudConfig("a", "write_files: [{path: /a, content: a}, {path: /b, owner: no-such-user}]")
	r.want(r.awaitState(lease.ProvisioningFailed), lease.ProvisioningFailed, "a", "write_files[1].owner")
	r.wantFile("root/a", "")
	r.release("a")
	r.cloudConfig("b", "write_files: [{path: /a, content: a, owner: from-hook}]")
	r.awaitState(lease.Provisioned)
	r.wantFile("root/a", "a")
}

func TestCloudConfigThatWasCutShortOrCancelledIsUndone(t *testing.T) {
	r := newRig(t)
	pids := r.pipe("pids")
	r.start()
	// The shell's parent applies the data, and that one's is the supervisor.
	const hangs = "write_files: [{path: /a/b, content: x}]\nruncmd:\n- echo run >>../ran\n" +
		"- echo $(cut -d' ' -f4 /proc/$PPID/stat) $PPID $$ >../pids; exec sleep 600"
	r.cloudConfig("a", hangs)
	r.cutPower(pids)
	r.start()
	r.want(r.awaitState(lease.ProvisioningFailed), lease.ProvisioningFailed, "a", "cloud-config was cut short")
	r.release("a")
	r.wantFile("root/a", "")

	r.cloudConfig("b", hangs)
	step := r.pids(pids)
	r.release("b")
	r.wantRunning(false, step[1:]...)
	r.wantFile("root/a", "")
	r.wantFile("ran", "run\nrun\n")
}

func TestEachKindOfDataIsRenderedOnceAndApplied(t *testing.T) {
	const template = "## template: jinja\n#!/bin/sh\necho '{{ ds.meta_data.rack }}' >>../ran"
	r := newRig(t)
	r.start()
	for b, data := range map[lease.BindingID]string{
		"script": template,
		"multipart": "Content-Type: multipart/mixed; boundary=cut\n\n--cut\nContent-Type: text/jinja2\n\n" + template +
			"\n--cut\nContent-Disposition: attachment; filename=z\n\n#!/usr/bin/env sh\ncat site >>../ran" +
			"\n--cut\n\n#cloud-config\nruncmd: [echo runcmd >>../ran]\nwrite_files: [{path: /site, content: last}]\n--cut--\n",
	} {
		r.write("ran", "")
		r.order(lease.ProvisionOrder{Tenancy: lease.Tenancy{Binding: b}, Format: lease.CloudInit, Bootstrap: []byte(data), Variables: map[string]string{"rack": "{{ name }}"}})
		r.awaitState(lease.Provisioned)
		r.wantFile("ran", map[lease.BindingID]string{"script": "{{ name }}\n", "multipart": "{{ name }}\nruncmd\nlast"}[b])
		r.release(b)
		r.wantFile("root/site", "")
	}
	for _, verb := range []lease.Verb{lease.Provision, lease.Reinstall} {
		b := lease.BindingID(verb)
		o := lease.ProvisionOrder{Tenancy: lease.Tenancy{Binding: b}, Format: lease.CloudInit, Bootstrap: []byte(template)}
		if verb == lease.Reinstall {
			o.Image = lease.Image{URL: "http://127.0.0.1:1/disk", Checksum: "sha256:" + strings.Repeat("0", 64)}
		}
		r.want(r.order(o), lease.ProvisioningFailed, b, "nothing was run", "line 3: Host worker-0 has no variable ds.meta_data.rack")
		r.release(b)
	}
}

func TestAScriptThatNamesTheSentinelMustWriteIt(t *testing.T) {
	const stale = "root/run/cluster-api/bootstrap-success.complete"
	r := newRig(t)
	r.write(stale, "the last tenant's")
	r.start()
	r.provision("a", "false && touch ../"+stale+"\necho done")
	r.want(r.awaitState(lease.ProvisioningFailed), lease.ProvisioningFailed, "a", "without writing it")
}
