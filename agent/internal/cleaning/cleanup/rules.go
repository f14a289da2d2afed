package cleanup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/nftables"
	"golang.org/x/sys/unix"
)

const iptablesLimit = 30 * time.Second

var (
	clusterChain = regexp.MustCompile(`^(KUBE-|CNI-|FLANNEL-|cali-|(OLD_)?CILIUM_)`)
	// clusterComment marks the rules that plugins put straight into the host's chains.
	// kube-proxy's all lead to a clusterChain.
	clusterComment = regexp.MustCompile(`--comment "?(cali:|cilium[: ]|flanneld )`)
	ruleTarget     = regexp.MustCompile(`(?:^| )-[jg] (\S+)$`)
	// noKernelSupport is how iptables says that its back end cannot hold a rule.
	noKernelSupport = regexp.MustCompile(`(?i)not supported|can(not|'t) initiali[sz]e|could not fetch rule set`)
)

// iptables is a family of programs, such as ip6tables-nft with its -save and -restore.
type iptables string

// rule is a rule of iptables or, without a Spec, a chain.
type rule struct {
	Program iptables `json:"program"`
	Table   string   `json:"table"`
	Chain   string   `json:"chain"`
	Spec    string   `json:"spec,omitempty"`
}

// installedIPTables has both back ends, since a Pod need not use the host's choice.
func installedIPTables() (found []iptables) {
	missing := func(p iptables) bool {
		_, err := exec.LookPath(string(p) + "-save")
		return err != nil
	}
	for _, plain := range []iptables{"iptables", "ip6tables"} {
		backEnds := slices.DeleteFunc([]iptables{plain + "-nft", plain + "-legacy"}, missing)
		if len(backEnds) == 0 && !missing(plain) {
			backEnds = []iptables{plain}
		}
		found = append(found, backEnds...)
	}
	return found
}

func (p iptables) run(ctx context.Context, verb, input string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, iptablesLimit)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, string(p)+"-"+verb, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s-%s: %w: %s", p, verb, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}

func (p iptables) list(ctx context.Context) ([]rule, error) {
	saved, err := p.run(ctx, "save", "")
	if err != nil && noKernelSupport.MatchString(err.Error()) && !strings.Contains(err.Error(), "Permission denied") {
		return nil, nil
	}
	return p.parse(saved), err
}

func (p iptables) parse(saved string) (rules []rule) {
	var table string
	for line := range strings.SplitSeq(saved, "\n") {
		if name, ok := strings.CutPrefix(line, "*"); ok {
			table = name
		} else if rest, ok := strings.CutPrefix(line, ":"); ok {
			chain, _, _ := strings.Cut(rest, " ")
			rules = append(rules, rule{p, table, chain, ""})
		} else if rest, ok := strings.CutPrefix(line, "-A "); ok {
			if chain, spec, _ := strings.Cut(rest, " "); spec != "" {
				rules = append(rules, rule{p, table, chain, spec})
			}
		}
	}
	return rules
}

func surveyRules(ctx context.Context, b *Baseline) error {
	for _, p := range installedIPTables() {
		rules, err := p.list(ctx)
		if err != nil {
			return err
		}
		b.Rules = append(b.Rules, rules...)
	}
	return nil
}

// Rules removes the new iptables chains of Kubernetes and CNI, and the rules
// that lead to them.
func (h Host) Rules() Task {
	return h.onMachine(func(ctx context.Context) (changes []change, _ error) {
		for _, p := range installedIPTables() {
			rules, err := p.list(ctx)
			if err != nil {
				return changes, err
			}
			spared := h.before.Rules
			if len(h.othersNetworks()) > 0 { // the runtime has had the plugins remove its Pods' own
				spared = slices.Concat(spared, slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return !strings.Contains(r.Chain+r.Spec, "CNI-") }))
			}
			for _, e := range ruleEdits(rules, spared) {
				changes = append(changes, change{e.describe(p), func(ctx context.Context) error {
					_, err := p.run(ctx, "restore", e.script(), "--noflush", "--wait")
					return err
				}})
			}
		}
		return changes, nil
	})
}

// ruleEdit is all that goes from one table. It is applied in one step.
type ruleEdit struct {
	table  string
	chains []string
	rules  []string // in the chains that stay, each after its chain's name
}

// ruleEdits takes rules in the order of iptables-save: by table, chains first.
func ruleEdits(rules, before []rule) []ruleEdit {
	old := setOf(before)
	var edits []ruleEdit
	for _, r := range rules {
		if len(edits) == 0 || edits[len(edits)-1].table != r.Table {
			edits = append(edits, ruleEdit{table: r.Table})
		}
		e := &edits[len(edits)-1]
		goes := func(chain string) bool {
			return clusterChain.MatchString(chain) && !old[rule{r.Program, r.Table, chain, ""}]
		}
		target := ruleTarget.FindStringSubmatch(r.Spec)
		switch {
		case r.Spec == "" && goes(r.Chain):
			e.chains = append(e.chains, r.Chain)
		case r.Spec == "" || old[r] || goes(r.Chain):
		case clusterChain.MatchString(r.Chain), clusterComment.MatchString(r.Spec), target != nil && clusterChain.MatchString(target[1]):
			e.rules = append(e.rules, r.Chain+" "+r.Spec)
		}
	}
	return slices.DeleteFunc(edits, func(e ruleEdit) bool { return len(e.chains)+len(e.rules) == 0 })
}

func (e ruleEdit) script() string {
	var script strings.Builder
	fmt.Fprintf(&script, "*%s\n", e.table)
	each := func(format string, items []string) {
		for _, item := range items {
			fmt.Fprintf(&script, format, item)
		}
	}
	each(":%s - [0:0]\n", e.chains) // declaring a chain empties it
	each("-D %s\n", e.rules)
	each("-X %s\n", e.chains)
	return script.String() + "COMMIT\n"
}

func (e ruleEdit) describe(p iptables) string {
	// kube-proxy has thousands of chains, and this goes into a report.
	const named = 8
	chains := strings.Join(e.chains[:min(named, len(e.chains))], " ")
	if more := len(e.chains) - named; more > 0 {
		chains += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("remove from %s, table %s, the chains [%s] and %d of the other chains' rules", p, e.table, chains, len(e.rules))
}

var clusterTables = []string{"kube-proxy", "calico", "flannel-ipv4", "flannel-ipv6", "cni_hostport", "cni_plugins_masquerade"}

// listNFTables returns the tables by family and name, such as "2 kube-proxy".
func listNFTables() (map[string]*nftables.Table, error) {
	tables, err := new(nftables.Conn).ListTables()
	if errors.Is(err, unix.EPROTONOSUPPORT) || errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EINVAL) {
		return nil, nil // the kernel has no nftables
	} else if err != nil {
		return nil, fmt.Errorf("list nftables tables: %w", err)
	}
	byKey := map[string]*nftables.Table{}
	for _, table := range tables {
		byKey[fmt.Sprint(table.Family, " ", table.Name)] = table
	}
	return byKey, nil
}

func surveyNFTables(_ context.Context, b *Baseline) error {
	tables, err := listNFTables()
	b.NFTables = slices.Sorted(maps.Keys(tables))
	return err
}

// NFTables removes the new tables that kube-proxy and CNI plugins own.
func (h Host) NFTables() Task {
	return h.onMachine(func(context.Context) (changes []change, _ error) {
		tables, err := listNFTables()
		for _, key := range slices.Sorted(maps.Keys(tables)) {
			if table := tables[key]; slices.Contains(clusterTables, table.Name) && !slices.Contains(h.before.NFTables, key) {
				changes = append(changes, change{"remove nftables table " + table.Name, func(context.Context) error {
					var conn nftables.Conn
					conn.DelTable(table)
					return conn.Flush()
				}})
			}
		}
		return changes, err
	})
}
