package enroll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/power"
	"github.com/hostlease/hostlease/coordinator/internal/store"
)

func connected(h *v1alpha1.Host) bool {
	return meta.IsStatusConditionTrue(h.Status.Conditions, string(v1alpha1.AgentConnected))
}

// approveBoard accepts a new mainboard. Its write fails if the Host has changed since it was judged.
func (a Approval) approveBoard(ctx context.Context, c client.Client, seen *v1alpha1.Host) (string, error) {
	board, err := a.chooseBoard(seen, nil) // most refusals need no list of the fleet
	if err != nil {
		return "", err
	}
	var fleet v1alpha1.HostList
	if err := c.List(ctx, &fleet, client.InNamespace(a.Namespace)); err != nil {
		return "", err
	}
	host := client.ObjectKeyFromObject(seen)
	if _, err := store.Edit(ctx, c, retry.DefaultBackoff, host, &v1alpha1.Host{}, func(h *v1alpha1.Host) (err error) {
		if board, err = a.chooseBoard(h, fleet.Items); err == nil {
			power.ApproveBoard(h, board)
		}
		return err
	}); err != nil {
		return "", err
	}
	result := "approved, with the mainboard " + binding.DescribeBoard(board)
	// 'host resume' comes next, and goes by the status to know whether a fencer can power the host on.
	if awaitStatus(ctx, c, host, func(s v1alpha1.HostStatus) bool { return !slices.Contains(s.PendingBoards, board) }) != nil {
		result += "; no coordinator has seen that yet"
	}
	return result, nil
}

func (a Approval) chooseBoard(h *v1alpha1.Host, fleet []v1alpha1.Host) (none v1alpha1.PendingBoard, _ error) {
	// The status may still list the one that has just been approved.
	boards := slices.DeleteFunc(slices.Clone(h.Status.PendingBoards), func(b v1alpha1.PendingBoard) bool { return power.BoardIsApproved(h, b) })
	i := slices.IndexFunc(boards, func(b v1alpha1.PendingBoard) bool { return a.names(b.Fingerprint) })
	switch {
	case connected(h):
		return none, errors.New("it is enrolled already and its agent is connected, so no key waits, and no other server can take its place")
	case len(boards) == 0:
		return none, errors.New("it is enrolled already, so no key waits, and no new mainboard does; see its condition AgentConnected")
	case a.Selector != nil:
		return none, errors.New("a new mainboard is approved only by its Host's name")
	case i < 0:
		return none, fmt.Errorf("no mainboard with that fingerprint waits; these do:%s", listBoards(boards))
	case a.Fingerprint == "" && len(boards) > 1:
		return none, fmt.Errorf("%d mainboards wait; pass --fingerprint with the one that is in this server:%s", len(boards), listBoards(boards))
	case a.Fingerprint == "" && boards[i].Replaced:
		return none, fmt.Errorf("only the mainboard that was replaced waits; pass --fingerprint if it is back in this server:%s", listBoards(boards))
	}
	// A fencer would otherwise cut the power of another Host's server.
	for _, other := range fleet {
		switch {
		case other.Name == h.Name || !power.HasBoard(&other, boards[i]):
		case connected(&other):
			return none, fmt.Errorf("the mainboard %s is that of Host %s, which is connected; correct the fencer's entry, or stop the copy", binding.DescribeBoard(boards[i]), other.Name)
		case a.Fingerprint == "":
			return none, fmt.Errorf("the mainboard is that of Host %s; only if it was moved from there, retire that Host or pass --fingerprint:%s", other.Name, listBoards(boards))
		}
	}
	return boards[i], nil
}

func listBoards(boards []v1alpha1.PendingBoard) string {
	var list strings.Builder
	for _, b := range boards {
		fmt.Fprintf(&list, "\n  %s, the one %s", b.Fingerprint, binding.DescribeBoard(b))
	}
	return list.String()
}
