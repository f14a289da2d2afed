package lease

import "testing"

func TestBIOSOrdersKeepTheirWireForm(t *testing.T) {
	o := BIOSOrder{OneShot: OneShot{Request: "r", Expires: wireTime}, Settings: BIOSSettings{"B": "On", "A": "7"}, Serial: 3, Step: BIOSStage}
	wantWire(t, orderSlot, sealedOrder{Order: o, Nonce: "n"},
		`{"verb":"setBIOS","request":"r","expires":"2026-01-02T03:04:05Z","settings":{"A":"7","B":"On"},"serial":3,"step":"stage","nonce":"n"}`)
	wantWire(t, reportSlot, Report{Nonce: "n", Journal: "j", State: Idle, BIOS: BIOS{Digest: o.Settings.Digest(), State: BIOSNotApplied}},
		`{"nonce":"n","journal":"j","state":"idle","bios":{"digest":"f8f44125e89b77c82dce60d2","state":"notApplied"}}`)
}

func TestBIOSPasswordsAreRefused(t *testing.T) {
	for name, refused := range map[string]bool{
		"SysPassword": true, "SHA256SetupPasswordSalt": true, "Password_0250": true, "IscsiDev1Con1ChapSecret": true, "Password#0250": true, "CHAPSecret_1": true,
		"PasswordStatus": false, "PasswordCheck_0119": false, "TpmPpiBypassClear": false,
	} {
		if err := (BIOSSettings{name: "x"}).Check(); (err != nil) != refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
