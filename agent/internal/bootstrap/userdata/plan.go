package userdata

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/cloudconfig"
)

var unrendered = regexp.MustCompile(`\{\{\s*(ds\.meta_data|v1\.|local_hostname)`)

// Plan is what a document asks for.
type Plan struct {
	// Config has all its cloud-configs, merged.
	*cloudconfig.Config
	// Scripts are in the order of running. runcmd has its place among them, by that name.
	Scripts []Part
	Success Success
}

// InPlace refuses all that the agent cannot apply itself.
func (d Document) InPlace() (Plan, error) {
	for _, p := range d.Parts {
		if p.Kind != CloudConfig && p.Kind != Script {
			return Plan{}, p.blame(fmt.Errorf("only cloud-init knows %.40s; give the Machine an image, or move its work into bootcmd, write_files or a script", p.Kind))
		}
	}
	plan, err := d.plan(cloudconfig.Parse)
	if err != nil {
		return Plan{}, err
	}
	short, _, _ := strings.Cut(d.host, ".")
	if i := slices.IndexFunc(plan.Hostnames, func(name string) bool { return !strings.EqualFold(name, d.host) && !strings.EqualFold(name, short) }); i >= 0 {
		return Plan{}, fmt.Errorf("hostname and fqdn cannot rename Host %s; remove them, and name the Node in kubeadm's nodeRegistration.name or the like", d.host)
	}
	return plan, nil
}

// ForImage refuses only what cloud-init would skip or fail on. Of its Config,
// only the commands and the files are known.
func (d Document) ForImage() (Plan, error) { return d.plan(cloudconfig.Outline) }

func (d Document) plan(parse func(...cloudconfig.Source) (*cloudconfig.Config, error)) (Plan, error) {
	var sources []cloudconfig.Source
	configs := d.ofKind(CloudConfig)
	for _, p := range configs {
		s := cloudconfig.Source{Name: p.Name, Text: p.Data, MergeType: p.MergeType, LinesBefore: p.linesBefore}
		// A merged key no longer says which part it is from.
		if len(d.Parts) > 1 {
			if _, err := parse(s); err != nil {
				return Plan{}, p.blame(err)
			}
		}
		sources = append(sources, s)
	}
	config, err := parse(sources...)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Config: config, Scripts: d.ofKind(Script)}
	plan.Success = d.success(config)
	for _, p := range d.Parts {
		if p.linesBefore <= 0 && unrendered.Match(p.Data) {
			plan.Notes = append(plan.Notes, p.Name+" has jinja variables, which stay as they are; to fill them in, make '## template: jinja' its first line")
		}
	}
	if len(config.RunCmd) > 0 {
		plan.Scripts = append(plan.Scripts, Part{Kind: Script, Name: "runcmd", Data: config.RunCmd.Script()})
	}
	slices.SortFunc(plan.Scripts, func(a, b Part) int { return cmp.Compare(a.Name, b.Name) })
	return plan, nil
}

// Configs names the parts that cloud-init has to merge. It passes over one that sets nothing.
func (d Document) Configs() (names []string) {
	for _, p := range d.ofKind(CloudConfig) {
		if !cloudconfig.IsEmpty(p.Data) {
			names = append(names, p.Name)
		}
	}
	return names
}

// LastName is that of a script which is to run after all of the document's.
func (d Document) LastName() string {
	name := "zz-hostlease-end"
	for _, p := range d.Parts {
		if p.Name >= name {
			name = p.Name + "-hostlease-end"
		}
	}
	return name
}
