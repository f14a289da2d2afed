package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/lease"
)

// hostAction returns what is printed after the Host's name. It runs for several Hosts at once.
type hostAction func(context.Context, hostClient) (string, error)

// hostsCommand makes "host PATH NAME... | -l SELECTOR". One Host's failure does not stop the others.
func hostsCommand(target *Cluster, path, short string, act hostAction) *cobra.Command {
	return (&batch{act: act}).command(target, path, short)
}

// batch is what all commands for Hosts share: which Hosts, and how the results look.
type batch struct {
	act hostAction
	// choose, if set, turns the names that were given, if any, into those to act on.
	choose   func(cmd *cobra.Command, c apiClient, given []string) ([]string, error)
	selector selectorFlag
	output   outputFlag
}

func (b *batch) command(target *Cluster, path, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use: path[strings.LastIndex(path, " ")+1:] + " NAME... | -l SELECTOR", Short: short,
		Example: "  hostlease-coordinator host " + path + " worker-0 --namespace fleet",
		Args:    b.checkArgs, ValidArgsFunction: target.completeHosts, RunE: target.run(b.run),
	}
	b.output.addTo(cmd, "text")
	cmd.Flags().VarP(&b.selector, "selector", "l", "act on the Hosts with these labels, such as rack=r1")
	completeFlag(cmd, "selector", func(context.Context) []string { return nil })
	return cmd
}

func (b *batch) checkArgs(_ *cobra.Command, names []string) error {
	switch {
	case len(names) == 0 && !b.selector.given():
		return errors.New("name at least one Host, or pass --selector")
	case len(names) > 0 && b.selector.given():
		return errors.New("name Hosts or pass --selector, but not both")
	}
	return checkHostNames(names)
}

// selected returns the names that were given, or else those that the selector matches.
func (b *batch) selected(cmd *cobra.Command, c apiClient, given []string) ([]string, error) {
	if !b.selector.given() {
		return given, nil
	}
	names, err := c.names(cmd.Context(), hostListKind, client.MatchingLabelsSelector{Selector: b.selector.Selector})
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("no Host in namespace %s matches %s; see 'kubectl get hosts.hostlease.io -A --show-labels'", c.namespace, &b.selector)
	}
	return names, err
}

// hostResult is one entry of what -o json prints.
type hostResult struct {
	Name string `json:"name"`
	OK   bool   `json:"ok"`
	// Message is the result, or else the error.
	Message string `json:"message"`
}

type batchReport struct {
	Hosts []hostResult `json:"hosts"`
}

func (b *batch) run(cmd *cobra.Command, c apiClient, names []string) (err error) {
	choose := b.choose
	if choose == nil {
		choose = b.selected
	}
	if names, err = choose(cmd, c, names); err != nil {
		return err
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	results, err := b.actOn(cmd, c, names)
	if b.output.json {
		err = writeJSON(cmd.OutOrStdout(), batchReport{results})
	}
	return errors.Join(failuresOf(results), err)
}

// actOn prints each result as soon as those before it are in. Its error is of the printing.
func (b *batch) actOn(cmd *cobra.Command, c apiClient, names []string) (results []hostResult, err error) {
	results = make([]hostResult, len(names))
	var printing sync.Mutex
	printed := 0
	act := func(i int) {
		result := b.resultFor(cmd, c.host(names[i]))
		printing.Lock()
		defer printing.Unlock()
		for results[i] = result; printed < len(results) && results[printed].Name != ""; printed++ {
			if r := results[printed]; r.OK && !b.output.json && err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), "Host", r.Name, r.Message)
			}
		}
	}
	if len(names) == 1 && !b.selector.given() {
		act(0)
		return results, err
	}
	ctx, crew := withCrew(cmd.Context(), len(names))
	if stagger, err := cmd.Flags().GetDuration(staggerFlag); err == nil {
		crew.starts.SetLimit(rate.Every(stagger))
	}
	cmd.SetContext(ctx)
	crew.each(act, func(questions []question) error { return promptForMany(cmd, questions) })
	return results, err
}

func (b *batch) resultFor(cmd *cobra.Command, h hostClient) hostResult {
	if cmd.Context().Err() != nil {
		return hostResult{Name: h.key.Name, Message: "interrupted, so nothing was changed"}
	}
	text, err := b.act(cmd.Context(), h)
	if err != nil {
		text = err.Error()
	}
	return hostResult{Name: h.key.Name, OK: err == nil, Message: advise(cmd, text)}
}

// failuresOf tells each cause once.
func failuresOf(results []hostResult) error {
	failed := slices.DeleteFunc(slices.Clone(results), func(r hostResult) bool { return r.OK })
	switch {
	case len(failed) == 0:
		return nil
	case len(results) == 1:
		return errors.New(failed[0].Message)
	}
	var causes []string
	names := map[string][]string{}
	for _, r := range failed {
		if names[r.Message] == nil {
			causes = append(causes, r.Message)
		}
		names[r.Message] = append(names[r.Message], r.Name)
	}
	for i, cause := range causes {
		causes[i] = strings.Join(lease.Lines(names[cause], maxNamed), ", ") + ": " + cause
	}
	return fmt.Errorf("%d of %d Hosts failed:\n%s", len(failed), len(results), strings.Join(causes, "\n"))
}
