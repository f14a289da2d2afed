package power

import (
	"math/rand/v2"
	"testing"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

func approvedHost(s lease.Server) *v1alpha1.Host {
	h := &v1alpha1.Host{Spec: v1alpha1.HostSpec{LastKnown: &v1alpha1.LastKnown{Identity: v1alpha1.Identity{UUID: "old"}}}}
	if s != (lease.Server{}) {
		ApproveBoard(h, BoardOf(h, s))
	}
	return h
}

func TestAdmitsBoard(t *testing.T) {
	type server = lease.Server
	for name, tc := range map[string]struct {
		approved, reported, caller server
		isNew, want                bool
	}{
		"with no approval, any agent that is at home": {caller: server{UUID: "any"}, want: true},
		"and no new board":                            {caller: server{UUID: "old"}, isNew: true},
		"the approved one":                            {approved: server{UUID: "new"}, caller: server{UUID: "new"}, isNew: true, want: true},
		"no other":                                    {approved: server{UUID: "new"}, caller: server{UUID: "copy"}, isNew: true},
		"nor one that cannot be compared":             {approved: server{UUID: "new"}, caller: server{Serial: "S"}, isNew: true},
		"nor the old one":                             {approved: server{UUID: "new"}, caller: server{UUID: "old"}},
		"firmware may say more than its BMC":          {approved: server{UUID: "new"}, caller: server{UUID: "new", Serial: "A"}, isNew: true, want: true},
		"which then counts":                           {approved: server{UUID: "new"}, reported: server{UUID: "new", Serial: "A"}, caller: server{UUID: "new", Serial: "B"}, isNew: true},
		"Dell's BMC has the serial in its SKU":        {approved: server{Serial: "BOARD", SKU: "TAG"}, caller: server{Serial: "TAG", BoardSerial: ".TAG.BOARD."}, isNew: true, want: true},
	} {
		h := approvedHost(tc.approved)
		if tc.reported != (server{}) {
			h.Spec.LastKnown.Identity = identityOf(tc.reported)
		}
		if got := AdmitsBoard(h, tc.caller, tc.isNew); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestDamagedApprovalLetsNoOtherBoardIn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		h := approvedHost(lease.Server{UUID: "new"})
		text := []byte(h.Annotations[v1alpha1.BoardAnnotation])
		text[random.IntN(len(text))] = byte(random.IntN(256))
		h.Annotations[v1alpha1.BoardAnnotation] = string(text)
		if AdmitsBoard(h, lease.Server{UUID: "old"}, true) || AdmitsBoard(h, lease.Server{}, true) {
			t.Fatalf("%q lets another board in", text)
		}
	}
}
