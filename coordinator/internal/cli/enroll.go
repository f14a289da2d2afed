package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hostlease/hostlease/coordinator/internal/enroll"
	"github.com/hostlease/hostlease/coordinator/internal/pki"
)

func newEnroll(target *Cluster) *cobra.Command {
	var r enroll.Request
	cmd := &cobra.Command{
		Use:   "enroll NAME... --out DIR",
		Short: "Create Hosts, and write each one's config and credentials",
		Long: `Create a Host for each name, and write DIR/NAME/{agent.yaml,ca.crt,tls.crt,tls.key}.
Copy each folder to /etc/hostlease on its server.

It is safe to repeat: valid credentials and an existing agent.yaml are kept.`,
		Example: `  hostlease-coordinator enroll worker-{0..9} --label rack=r1 --out enrolled --namespace fleet
  hostlease-coordinator enroll worker-3 --rotate --out enrolled --namespace fleet`,
		Args: func(_ *cobra.Command, names []string) error {
			r.Names = slices.Compact(slices.Sorted(slices.Values(names)))
			return checkEnroll(r)
		},
		RunE: target.run(func(cmd *cobra.Command, c apiClient, _ []string) error {
			r.Namespace = c.namespace
			var printing sync.Mutex
			return enroll.Run(cmd.Context(), c, r, func(name string, outcome enroll.Outcome) {
				printing.Lock()
				defer printing.Unlock()
				fmt.Fprintln(cmd.OutOrStdout(), "Host", name, outcome)
			})
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&r.Dir, "out", "", "`folder` for the hosts' files")
	flags.StringToStringVar(&r.Labels, "label", nil, "`key=value` to label each Host with")
	flags.BoolVar(&r.Rotate, "rotate", false, "revoke the hosts' keys at once, and make new ones; nothing is cleaned")
	flags.DurationVar(&r.Lifetime, "certificate-lifetime", pki.HostLifetime, "how long a certificate lasts; the agent renews it at two thirds")
	flags.StringSliceVar(&r.GateURLs, "advertise-url", nil, "`URL` of the gate (default: those of 'gate list')")
	return cmd
}

func checkEnroll(r enroll.Request) error {
	switch {
	case len(r.Names) == 0:
		return errors.New("name at least one host")
	case r.Dir == "":
		return errors.New("--out is required: name a folder for the hosts' files")
	case r.Lifetime < 5*time.Second:
		return errors.New("--certificate-lifetime must be at least 5s")
	}
	_, err := ParseGateURLs("--advertise-url", r.GateURLs)
	err = cmp.Or(checkHostNames(r.Names), err)
	if problems := metav1validation.ValidateLabels(r.Labels, field.NewPath("--label")); len(problems) > 0 {
		return cmp.Or[error](err, problems[0])
	}
	return err
}
