package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/join"
	"github.com/hostlease/hostlease/lease"
)

func (c apiClient) tokens() join.Tokens { return join.Tokens{Client: c, Namespace: c.namespace} }

func newToken(target *Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "token",
		Short:   "Create, list and revoke the tokens by which servers join",
		Example: "  hostlease-coordinator token create --label rack=r1 --namespace fleet >token",
		RunE:    nameOneOf,
	}
	cmd.AddCommand(newTokenCreate(target), newTokenList(target), newTokenRevoke(target))
	return cmd
}

func newTokenCreate(target *Cluster) *cobra.Command {
	var (
		terms join.Terms
		ttl   time.Duration
	)
	cmd := &cobra.Command{
		Use:   "create",
		Short: "Print a new token for 'hostlease-agent join'",
		Long: `Print a new token for 'hostlease-agent join'. It has the gate's addresses, and
pins its CA. Only a hash of it is stored, so it cannot be shown again.`,
		Example: `  hostlease-coordinator token create --label rack=r1 --namespace fleet >token
  hostlease-coordinator token create --ttl 2h --uses 40 --auto-approve --namespace fleet`,
		Args: cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error { return checkTokenTerms(terms, ttl) }),
		RunE: target.run(func(cmd *cobra.Command, c apiClient, _ []string) error {
			terms.Expires = time.Now().Add(ttl).UTC()
			token, err := c.tokens().Create(cmd.Context(), terms)
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), token.Encode())
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.DurationVar(&ttl, "ttl", 24*time.Hour, "how long the token lasts")
	flags.IntVar(&terms.Uses, "uses", join.MaxUses, "how many servers may join with it")
	flags.StringToStringVar(&terms.Labels, "label", nil, "`key=value` to label each Host with")
	flags.BoolVar(&terms.AutoApprove, "auto-approve", false, "let new Hosts in without 'host approve': whoever has the token can then take Machines")
	return cmd
}

func checkTokenTerms(terms join.Terms, ttl time.Duration) error {
	switch problems := metav1validation.ValidateLabels(terms.Labels, field.NewPath("--label")); {
	case ttl <= 0:
		return fmt.Errorf("--ttl is %s, but every token expires; give a time such as 24h", ttl)
	case terms.Uses < 1 || terms.Uses > join.MaxUses:
		return fmt.Errorf("--uses is %d; give 1 to %d", terms.Uses, join.MaxUses)
	case len(problems) > 0:
		return problems[0]
	}
	for key := range terms.Labels {
		if strings.HasPrefix(key, v1alpha1.HardwareLabelPrefix) {
			return fmt.Errorf("--label %s: those labels come from the host's inventory; use another prefix", key)
		}
	}
	return nil
}

func newTokenList(target *Cluster) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the tokens, without their secrets",
		Example: "  hostlease-coordinator token list --namespace fleet",
		Args: cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
			if output != "table" && output != "json" {
				return fmt.Errorf("--output %q: use table or json", output)
			}
			return nil
		}),
		RunE: target.run(func(cmd *cobra.Command, c apiClient, _ []string) error {
			tokens, err := c.tokens().List(cmd.Context())
			switch {
			case err != nil:
				return err
			case output == "json":
				encoder := json.NewEncoder(cmd.OutOrStdout())
				encoder.SetIndent("", "  ")
				return encoder.Encode(tokens)
			case len(tokens) == 0:
				cmd.PrintErrf("Namespace %s has no token.\n", c.namespace)
				return nil
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 3, ' ', 0)
			fmt.Fprintln(table, "ID\tSTATE\tUSED\tEXPIRES\tAUTO-APPROVE\tLABELS")
			for _, t := range tokens {
				fmt.Fprintf(table, "%s\t%s\t%d/%d\t%s\t%t\t%s\n", t.ID, t.State, t.Used, t.Uses, t.Expires.Format(time.RFC3339), t.AutoApprove, lease.Printable(labels.FormatLabels(t.Labels)))
			}
			return table.Flush()
		}),
	}
	cmd.Flags().StringVarP(&output, "output", "o", "table", "`format`: table or json")
	return cmd
}

func newTokenRevoke(target *Cluster) *cobra.Command {
	return &cobra.Command{
		Use:     "revoke ID...",
		Short:   "Let no more servers join with a token; those that have joined stay",
		Example: "  hostlease-coordinator token revoke 3f9a61c07b --namespace fleet",
		Args: cobra.MatchAll(cobra.MinimumNArgs(1), func(_ *cobra.Command, ids []string) error {
			for i, id := range ids {
				if !lease.IsTokenID(id) { // it may be a whole token, so it is not quoted
					return fmt.Errorf("argument %d is no token's ID; give the 10 characters after %q, which 'token list' shows", i+1, lease.TokenPrefix)
				}
			}
			return nil
		}),
		RunE: target.run(func(cmd *cobra.Command, c apiClient, ids []string) (errs error) {
			for _, id := range ids {
				err := c.tokens().Revoke(cmd.Context(), id)
				if err == nil {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), "Token", id, "is revoked")
				}
				errs = errors.Join(errs, err)
			}
			return errs
		}),
	}
}
