package lease

import (
	"fmt"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

func TestASpentOrderOfALaterReleaseHoldsUpNoFencer(t *testing.T) {
	var in inbox
	if err := in.renew(); err != nil {
		t.Fatal(err)
	}
	for nonce, wantProblem := range map[Nonce]bool{"spent": false, in.key.nonce: true} {
		value := fmt.Appendf(nil, `{"version":1,"record":{"verb":"later","nonce":%q}}`, nonce)
		if in.receive(fenceSlot, value); (in.problem != "") != wantProblem {
			t.Errorf("for nonce %s the agent says %q", nonce, in.problem)
		}
		var records hostRecords
		if records.set(fenceSlot, &mvccpb.KeyValue{Value: value}, false); records.agent().Problem != nil {
			t.Errorf("the coordinator says %v", records.agent().Problem)
		}
	}
}
