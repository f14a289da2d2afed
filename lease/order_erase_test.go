package lease

import "testing"

func TestEraseKeepsItsWireForm(t *testing.T) {
	wantWire(t, orderSlot, sealedOrder{Order: EraseOrder{OneShot{Request: "r", Expires: wireTime}, true}, Nonce: "n"},
		`{"verb":"erase","request":"r","expires":"2026-01-02T03:04:05Z","system":true,"nonce":"n"}`)
	erasure := Erasure{SystemDisks: []string{"s"}, Running: true, Disks: []ErasedDisk{{"d", Overwrite, wireTime, 7}}}
	wantWire(t, reportSlot, Report{Nonce: "n", Journal: "j", State: Idle, Erasure: erasure}, `{"nonce":"n","journal":"j","state":"idle","erasure":{
		"systemDisks":["s"],"running":true,"disks":[{"name":"d","method":"Overwrite","finished":"2026-01-02T03:04:05Z","nanoseconds":7}]}}`)
}
