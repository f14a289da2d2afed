package enroll

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

func TestChooseBoard(t *testing.T) {
	type boards = []v1alpha1.PendingBoard
	board := func(id string) v1alpha1.PendingBoard {
		return v1alpha1.PendingBoard{Fingerprint: id, Identity: v1alpha1.Identity{UUID: id}}
	}
	host := func(name string, up metav1.ConditionStatus) v1alpha1.Host {
		return v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: v1alpha1.HostStatus{
			Identity: v1alpha1.Identity{UUID: name}, Conditions: []metav1.Condition{{Type: string(v1alpha1.AgentConnected), Status: up}},
		}}
	}
	fleet, replaced := []v1alpha1.Host{host("up", metav1.ConditionTrue), host("down", metav1.ConditionFalse)}, board("old")
	replaced.Replaced = true
	for name, tc := range map[string]struct {
		waiting              boards
		fingerprint, refusal string
	}{
		"one board":                     {boards{board("a")}, "", ""},
		"none":                          {nil, "", "no new mainboard"},
		"two":                           {boards{board("a"), board("b")}, "", "2 mainboards wait"},
		"one of two":                    {boards{board("a"), board("b")}, "b", ""},
		"a wrong fingerprint":           {boards{board("a")}, "b", "no mainboard with that"},
		"the replaced one":              {boards{replaced}, "", "was replaced"},
		"which may be back":             {boards{replaced}, "old", ""},
		"a connected Host's":            {boards{board("up")}, "up", "Host up, which is connected"},
		"a silent Host's":               {boards{board("down")}, "", "that of Host down"},
		"which may have been its donor": {boards{board("down")}, "down", ""},
	} {
		h := host("h", metav1.ConditionFalse)
		h.Status.PendingBoards = tc.waiting
		got, err := Approval{Fingerprint: tc.fingerprint}.chooseBoard(&h, fleet)
		if err == nil && (tc.refusal != "" || got != tc.waiting[len(tc.waiting)-1]) || err != nil && (tc.refusal == "" || !strings.Contains(err.Error(), tc.refusal)) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
		if _, err := (Approval{Selector: labels.Everything(), Fingerprint: tc.fingerprint}).chooseBoard(&h, fleet); err == nil {
			t.Errorf("%s: a selector approves it", name)
		}
	}
}
