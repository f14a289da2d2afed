package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide/scheduling"
	"github.com/hostlease/hostlease/coordinator/internal/grants"
	"github.com/hostlease/hostlease/coordinator/internal/store"
	"github.com/hostlease/hostlease/lease"
)

const (
	byGrant = "grant"
	// ungrouped names the Hosts without the label, or in no grant. No label or grant can be called that.
	ungrouped = "(none)"
)

type capacityOptions struct {
	by     string
	output outputFlag
}

func newCapacity(target *Cluster) *cobra.Command {
	var o capacityOptions
	cmd := &cobra.Command{
		Use:   "capacity",
		Short: "Count the free, bound and unavailable hosts, and their hardware",
		Long: `Count the hosts with their CPUs, memory and GPUs. A bound host has a Machine, or keeps
a pool's data. A free one is Available. All others are unavailable.

For a grant, a host that another namespace holds or has reserved is unavailable,
and so is one that no team gets, such as a fencer.
Grants may overlap, so their rows can add up to more than the total.`,
		Example: `  hostlease-coordinator capacity --namespace fleet
  hostlease-coordinator capacity --by rack -o json --namespace fleet`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("by") && len(validation.IsQualifiedName(o.by)) > 0 {
				return fmt.Errorf("--by is %.100q; write grant, or one label's key, such as rack", o.by)
			}
			return cobra.NoArgs(cmd, args)
		},
		RunE: target.run(o.run),
	}
	cmd.Flags().StringVar(&o.by, "by", "", "group by grant, or by the values of a `label` (default: grant, if there are grants)")
	o.output.addTo(cmd, "table")
	return cmd
}

func (o *capacityOptions) run(cmd *cobra.Command, c apiClient, _ []string) error {
	hosts, err := c.hosts(cmd.Context())
	if err != nil {
		return err
	}
	if len(hosts) == 0 {
		cmd.PrintErrf("Namespace %s has no Host; see 'kubectl get hosts.hostlease.io -A', and pass --namespace.\n", c.namespace)
	}
	report := capacityReport{By: o.by, Groups: []capacityGroup{}}
	for _, h := range hosts {
		report.Total.add(&h)
	}
	if o.by != "" && o.by != byGrant {
		if report.groupByLabel(hosts); len(report.Groups) == 1 && report.Groups[0].Name == ungrouped {
			cmd.PrintErrf("No Host has the label %s. Letter case counts, and hardware labels start with %s; see 'kubectl -n %s get hosts.hostlease.io --show-labels'.\n",
				o.by, v1alpha1.HardwareLabelPrefix, c.namespace)
		}
	} else if all, err := o.listGrants(cmd, c); err != nil {
		return err
	} else if len(all) > 0 || o.by == byGrant {
		gs, problems := grants.Read(all)
		for _, name := range slices.Sorted(maps.Keys(problems)) {
			cmd.PrintErrln(lease.Printable(problems[name].Error()))
		}
		report.groupByGrant(hosts, gs, problems)
	}
	if o.output.json {
		return writeJSON(cmd.OutOrStdout(), report)
	}
	return report.writeTable(cmd.OutOrStdout())
}

func (o *capacityOptions) listGrants(cmd *cobra.Command, c apiClient) (all []*v1alpha1.HostGrant, _ error) {
	var list v1alpha1.HostGrantList
	switch err := c.List(cmd.Context(), &list, client.InNamespace(c.namespace)); {
	case apierrors.IsForbidden(err) && o.by == "":
		cmd.PrintErrln("You may not list HostGrants, so this is the total alone.")
	case err != nil && !store.Absent(err):
		return nil, err
	}
	for _, g := range list.Items {
		all = append(all, &g)
	}
	return all, nil
}

type capacityReport struct {
	By     string          `json:"by,omitempty"`
	Groups []capacityGroup `json:"groups"`
	Total  capacity        `json:"total"`
}

// capacityGroup is a label's value, or a grant.
type capacityGroup struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	MaxHosts  *int   `json:"maxHosts,omitempty"`
	capacity
}

type capacity struct {
	Free        hardwareSum `json:"free"`
	Bound       hardwareSum `json:"bound"`
	Unavailable hardwareSum `json:"unavailable"`
}

func (c *capacity) add(h *v1alpha1.Host) {
	switch {
	case binding.Holder(h) != "":
		c.Bound.add(h)
	case meta.IsStatusConditionTrue(h.Status.Conditions, string(v1alpha1.Available)):
		c.Free.add(h)
	default:
		c.Unavailable.add(h)
	}
}

type hardwareSum struct {
	Hosts     int   `json:"hosts"`
	CPUs      int64 `json:"cpus"`
	MemoryGiB int64 `json:"memoryGiB"`
	GPUs      int64 `json:"gpus"`
}

func (s *hardwareSum) add(h *v1alpha1.Host) {
	has := binding.HardwareOf(h)
	*s = hardwareSum{s.Hosts + 1, s.CPUs + has.CPUs, s.MemoryGiB + has.MemoryGiB, s.GPUs + has.GPUs}
}

func (r *capacityReport) groupByLabel(hosts []v1alpha1.Host) {
	byValue, rest := map[string]capacity{}, capacity{}
	for _, h := range hosts {
		value, labelled := h.Labels[r.By]
		if !labelled {
			rest.add(&h)
			continue
		}
		sum := byValue[value]
		sum.add(&h)
		byValue[value] = sum
	}
	for _, value := range slices.Sorted(maps.Keys(byValue)) {
		r.Groups = append(r.Groups, capacityGroup{Name: value, capacity: byValue[value]})
	}
	r.addUngrouped(rest)
}

func (r *capacityReport) groupByGrant(hosts []v1alpha1.Host, gs binding.Grants, unreadable map[string]error) {
	r.By = byGrant
	all := slices.Concat(slices.Collect(maps.Values(gs))...)
	all = slices.DeleteFunc(all, func(g *binding.Grant) bool { return unreadable[g.Name] != nil })
	slices.SortFunc(all, func(a, b *binding.Grant) int { return strings.Compare(a.Name, b.Name) })
	grouped := map[string]bool{}
	for _, g := range all {
		group := capacityGroup{Name: g.Name, Namespace: g.Namespace}
		if g.Max != binding.Unlimited {
			group.MaxHosts = &g.Max
		}
		for _, h := range hosts {
			switch holder := binding.Holder(&h); {
			case holder == g.Namespace && gs.Counts(g, &h):
				group.Bound.add(&h)
			case !g.Selects(&h):
				continue
			case holder != "" || !gs.Offered(g.Namespace, &h) || g.Namespace != h.Namespace && scheduling.ForNoTeam(&h):
				group.Unavailable.add(&h)
			default:
				group.add(&h)
			}
			grouped[h.Name] = true
		}
		r.Groups = append(r.Groups, group)
	}
	var rest capacity
	for _, h := range hosts {
		if !grouped[h.Name] {
			rest.add(&h)
		}
	}
	r.addUngrouped(rest)
}

func (r *capacityReport) addUngrouped(rest capacity) {
	if rest != (capacity{}) {
		r.Groups = append(r.Groups, capacityGroup{Name: ungrouped, capacity: rest})
	}
}

func (r *capacityReport) writeTable(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	switch r.By {
	case "":
	case byGrant:
		fmt.Fprint(table, "GRANT\tFOR\tMAX\t")
	default:
		fmt.Fprint(table, strings.ToUpper(path.Base(r.By)), "\t")
	}
	fmt.Fprintln(table, "STATE\tHOSTS\tCPUS\tMEMORY\tGPUS")
	for _, g := range append(slices.Clone(r.Groups), capacityGroup{Name: "(total)", capacity: r.Total}) {
		row := func(state string, s hardwareSum) {
			fmt.Fprintf(table, "%s%s\t%d\t%d\t%dGi\t%d\n", g.cells(r.By), state, s.Hosts, s.CPUs, s.MemoryGiB, s.GPUs)
		}
		row("free", g.Free)
		row("bound", g.Bound)
		row("unavailable", g.Unavailable)
	}
	return table.Flush()
}

// cells start each of the group's rows.
func (g capacityGroup) cells(by string) string {
	name, limit := cmp.Or(lease.Printable(g.Name), `""`), "-"
	if g.MaxHosts != nil {
		limit = strconv.Itoa(*g.MaxHosts)
	}
	switch by {
	case "":
		return ""
	case byGrant:
		return name + "\t" + cmp.Or(g.Namespace, "-") + "\t" + limit + "\t"
	}
	return name + "\t"
}
