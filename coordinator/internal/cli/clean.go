package cli

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/lifecycle"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi/clusterapi"
	"github.com/hostlease/hostlease/coordinator/internal/machineapi/openshift"
	"github.com/hostlease/hostlease/coordinator/internal/node"
)

// checkClean refuses at once what a coordinator would refuse, also while none is
// running. The coordinator has the last word.
func checkClean(ctx context.Context, c client.WithWatch, host *v1alpha1.Host) error {
	f, err := readUsers(ctx, c, host)
	if err != nil {
		return err
	}
	if why := f.CleanRefusal(); why != "" {
		return errors.New("refused: " + why)
	}
	return nil
}

// readUsers finds the host's Machine and Node.
func readUsers(ctx context.Context, c client.WithWatch, host *v1alpha1.Host) (f lifecycle.Facts, err error) {
	f.Key, f.Host = client.ObjectKeyFromObject(host), host
	ref := binding.MachineOf(host)
	for _, a := range []machineapi.Adapter{openshift.New(c, ref.Namespace), clusterapi.New(c, ref.Namespace)} {
		if a.Kind() != ref.Kind {
			continue
		}
		m, err := a.Read(ctx, ref.Name)
		if err != nil {
			return f, err
		}
		if m != nil && m.Is(ref) {
			f.Machine = m
		}
	}
	f.Node, err = node.NewCluster(c, nil, nil).Search(ctx, f.Server())
	return f, err
}
