package lease

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// Agents and coordinators of different releases meet in etcd. The texts in this
// file are what released programs write and read. Add to them; never change one.

// wantWire checks that the value is written as the text, and the text read as the value.
func wantWire[R record](t *testing.T, s slot, value R, text string) {
	t.Helper()
	var want bytes.Buffer
	if err := json.Compact(&want, fmt.Appendf(nil, `{"version":1,"record":%s}`, text)); err != nil {
		t.Fatal(err)
	}
	if got, err := encode(s, value); err != nil || got != want.String() {
		t.Errorf("wrote %s, %v\nwant  %s", got, err, &want)
	}
	got, err := decode[R](s, want.Bytes())
	if diff := cmp.Diff(&value, got); err != nil || diff != "" {
		t.Errorf("read %s: %v (-want +got)\n%s", &want, err, diff)
	}
}

var wireTime = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

func TestReleasedOrdersKeepTheirWireForm(t *testing.T) {
	once := OneShot{Request: "r", Expires: wireTime}
	tenancy := Tenancy{Binding: "b", Machine: "m", ProviderID: "hostlease://h/b", KubernetesVersion: "v1.34.3", Pool: "p"}
	for fields, order := range map[string]Order{
		`"verb":"writeImage","binding":"b"`:                    WriteImageOrder{Binding: "b"},
		`"verb":"deprovision","binding":"b"`:                   DeprovisionOrder{Binding: "b"},
		`"verb":"deprovision","binding":"b","storeLog":true`:   DeprovisionOrder{Binding: "b", StoreLog: true},
		`"verb":"deprovisionKeeping","binding":"b","pool":"p"`: DeprovisionOrder{Binding: "b", KeepFor: "p"},
		`"verb":"adopt","binding":"b"`:                         AdoptOrder{Tenancy{Binding: "b"}},

		`"verb":"adopt","binding":"b","machine":"m","providerID":"hostlease://h/b","kubernetesVersion":"v1.34.3","pool":"p"`: AdoptOrder{tenancy},

		`"verb":"clean","binding":"b","request":"r","expires":"2026-01-02T03:04:05Z"`:     CleanOrder{OneShot: OneShot{Binding: "b", Request: "r", Expires: wireTime}},
		`"verb":"cleanKeeping","request":"r","expires":"2026-01-02T03:04:05Z","pool":"p"`: CleanOrder{OneShot: once, KeepFor: "p"},
		`"verb":"powerOff","request":"r","expires":"2026-01-02T03:04:05Z"`:                PowerOrder{OneShot: once, Action: ActionOff},
		`"verb":"powerCycle","request":"r","expires":"2026-01-02T03:04:05Z"`:              PowerOrder{OneShot: once, Action: ActionCycle},

		`"verb":"fenceOn","request":"r","target":"h"`:    FenceOrder{Request: "r", Target: "h", Action: ActionOn},
		`"verb":"fenceCycle","request":"r","target":"h"`: FenceOrder{Request: "r", Target: "h", Action: ActionCycle},
		`"verb":"withdraw","request":"r","target":"h"`:   WithdrawOrder{Request: "r", Target: "h"},
		`"verb":"fenceOff","request":"r","target":"h","server":{"uuid":"u","serial":"s","sku":"k","boardSerial":"b"}`: FenceOrder{
			Request: "r", Target: "h", Server: Server{UUID: "u", Serial: "s", SKU: "k", BoardSerial: "b"}, Action: ActionOff,
		},
	} {
		wantWire(t, orderSlot, sealedOrder{Order: order, Nonce: "n"}, `{`+fields+`,"nonce":"n"}`)
	}
	wantWire(t, orderSlot, sealedOrder{Order: PowerOrder{OneShot: once, Action: ActionShutdown}, Nonce: "n"},
		`{"verb":"shutdown","request":"r","expires":"2026-01-02T03:04:05Z","nonce":"n"}`)
	wantWire(t, orderSlot, sealedOrder{Order: ChallengeOrder{Request: "r"}, Nonce: "n"}, `{"verb":"challenge","request":"r","nonce":"n"}`)
	wantWire(t, orderSlot, sealedOrder{Order: ProvisionOrder{Tenancy: tenancy, Format: CloudConfig}, Nonce: "n", Sealed: []byte{1}},
		`{"verb":"provision","binding":"b","machine":"m","providerID":"hostlease://h/b","kubernetesVersion":"v1.34.3","pool":"p",
		"format":"cloud-config","nonce":"n","sealed":"AQ=="}`)
	wantWire(t, orderSlot, sealedOrder{
		Order: ProvisionOrder{Tenancy: Tenancy{Binding: "b", HostReuse: true}, Variables: map[string]string{"k": "v"}, Format: Script}, Nonce: "n", Sealed: []byte{1},
	}, `{"verb":"provision","binding":"b","hostReuse":true,"variables":{"k":"v"},"format":"script","nonce":"n","sealed":"AQ=="}`)
	wantWire(t, orderSlot, sealedOrder{
		Order: ProvisionOrder{Tenancy: Tenancy{Binding: "b"}, Format: Ignition, Image: Image{URL: "(sealed)"}}, Nonce: "n", Sealed: []byte{1}, SealedImage: []byte{2},
	}, `{"verb":"reinstall","binding":"b","format":"ignition","nonce":"n","sealed":"AQ==","sealedImage":"Ag=="}`)
}

func TestReleasedSealsOpen(t *testing.T) {
	private, err := kem.NewPrivateKey(bytes.Repeat([]byte{7}, 32))
	if err != nil {
		t.Fatal(err)
	}
	sealed, err := decode[sealedOrder](orderSlot, []byte(`{"version":1,"record":{"verb":"reinstall","binding":"b","format":"script",
		"nonce":"E75P6uryBMf9M1j8nAByGIHRdCeBKCJ+xnTzf3/pe20=",
		"sealed":"LWsQUy/4xVd9J8G15IqlF4++hPCCRruzDM7xTdwKdz0CxF4KIiB+oBzo9deBz58v5tYSR73QuLhU",
		"sealedImage":"U0XPzpKClxpaPJGJnn9sNx/Ng551sXtYrBtL8s2EplZ7pIekD+6P/3cYwFO7H6/dk65KUU69FtRBmoVsIAk4ZXGqhCXwrSsmTOar2VN6amu8RGtZk04MR572eCXf0pusDuRc2xQraTw="}}`))
	if err != nil {
		t.Fatal(err)
	}
	got, err := (&nonceKey{sealed.Nonce, private}).open(*sealed)
	want := ProvisionOrder{Tenancy: Tenancy{Binding: "b"}, Format: Script, Bootstrap: []byte("#!/bin/sh"), Image: Image{URL: "https://images.example/a", Checksum: "sha256:0"}}
	if diff := cmp.Diff(Order(want), got); err != nil || diff != "" {
		t.Errorf("%v (-want +got)\n%s", err, diff)
	}
}

func TestReleasedRecordsKeepTheirWireForm(t *testing.T) {
	wantWire(t, noticeSlot, notice{Message: "m"}, `{"message":"m"}`)
	wantWire(t, certificateSlot, certificate{Old: []byte{1}, New: []byte{2}}, `{"old":"AQ==","new":"Ag=="}`)
	wantWire(t, claimSlot, Claim{Formats: []Format{Script}, Critical: true, Room: Room{DiskBytes: 1, MemoryBytes: 2}, NoImage: "why", ImageOnly: true},
		`{"formats":["script"],"critical":true,"room":{"diskBytes":1,"memoryBytes":2},"noImage":"why","imageOnly":true}`)
	wantWire(t, reportSlot, Report{
		Nonce: "n", Journal: "j", State: Idle, Binding: "b", Deprovisioned: "a", Stopped: true, Untouched: true, Staged: true,
		KeptFor: "p", Blocked: "full", Message: "m", Timings: []Timing{{Step: "s", Duration: time.Second}},
		Request: &RequestResult{ID: "r", Outcome: Failed, Message: "busy"}, OrderProblem: "garbled",
		Renew: []byte{1}, CertificateExpires: wireTime, AgentVersion: "v", Addresses: []string{"127.0.0.1"},
		Inventory: Inventory{
			Architecture: "amd64", CPUModel: "c", CPUs: 2, MemoryBytes: 3, OS: "o", Kernel: "k", Manufacturer: "f", Model: "m", Serial: "s", UUID: "u",
			Disks: []Disk{{Name: "sda", SizeBytes: 4, Model: "m", Serial: "s", Rotational: true}}, NICs: []NIC{{Name: "eth0", MAC: "mac"}},
		},
		BMC:    BMC{State: BMCReady, Problem: "p", Manufacturer: "f", Model: "m", Serial: "s", UUID: "u", Power: PowerIsOn, Health: "OK"},
		Server: Server{UUID: "u"}, MachineID: "id",
		Cleaning: Cleaning{Paths: []string{"/a"}, KeepPaths: []string{"/b"}, WipeDisks: []string{"/c"}, Hook: "/d", Reboot: true},
		Fencer: &Fencer{Instance: "i", Targets: []Target{
			{Host: "h", State: BMCFailing, Problem: "p", Server: Server{Serial: "s"}, Power: PowerIsOff, Attempt: RequestResult{ID: "r", Outcome: Done}},
		}},
	}, `{"nonce":"n","journal":"j","state":"idle","binding":"b","deprovisioned":"a","stopped":true,"untouched":true,"staged":true,
		"keptFor":"p","blocked":"full","message":"m","timings":[{"step":"s","nanoseconds":1000000000}],
		"request":{"id":"r","outcome":"failed","message":"busy"},"orderProblem":"garbled",
		"renew":"AQ==","certificateExpires":"2026-01-02T03:04:05Z","agentVersion":"v","addresses":["127.0.0.1"],
		"inventory":{
			"architecture":"amd64","cpuModel":"c","cpus":2,"memoryBytes":3,"os":"o","kernel":"k","manufacturer":"f","model":"m","serial":"s","uuid":"u",
			"disks":[{"name":"sda","sizeBytes":4,"model":"m","serial":"s","rotational":true}],"nics":[{"name":"eth0","mac":"mac"}]},
		"bmc":{"state":"ready","problem":"p","manufacturer":"f","model":"m","serial":"s","uuid":"u","power":"on","health":"OK"},
		"server":{"uuid":"u"},"machineID":"id",
		"cleaning":{"paths":["/a"],"keepPaths":["/b"],"wipeDisks":["/c"],"hook":"/d","reboot":true},
		"fencer":{"instance":"i","targets":[
			{"host":"h","state":"failing","problem":"p","server":{"serial":"s"},"power":"off","attempt":{"id":"r","outcome":"done"}}]}}`)
}

func TestReleasedWordsAndKeysStay(t *testing.T) {
	for _, tc := range []struct{ got, want string }{
		{
			fmt.Sprint([]State{Idle, InUse, Provisioning, Provisioned, ProvisioningFailed, Deprovisioning, CleaningFailed, JournalDamaged}),
			"[idle inUse provisioning provisioned provisioningFailed deprovisioning cleaningFailed journalDamaged]",
		},
		{fmt.Sprint([]Outcome{Running, Done, Failed, Refused, Unconfirmed}), "[running done failed refused unconfirmed]"},
		{fmt.Sprint([]BMCState{BMCReady, BMCAbsent, BMCFailing, BMCUnauthorized, BMCUnproven, BMCForeign}), "[ready absent failing unauthorized unproven foreign]"},
		{fmt.Sprint([]Power{PowerIsOn, PowerIsOff, PowerOffOrdered}), "[on off offOrdered]"},
		{fmt.Sprint([]slot{ownerSlot, reportSlot, claimSlot, orderSlot, noticeSlot, certificateSlot}), "[owner report claim inbox/order inbox/notice inbox/certificate]"},
		{key("worker-1", orderSlot), "/hostlease/hosts/worker-1/inbox/order"},
		{key("worker-1", fenceSlot), "/hostlease/hosts/worker-1/inbox/fence"},
		{fmt.Sprint(leaseID("worker-1")), "4389610717873884793"},
	} {
		if tc.got != tc.want {
			t.Errorf("got %s, want %s", tc.got, tc.want)
		}
	}
}
