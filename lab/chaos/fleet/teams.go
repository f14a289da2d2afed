package fleet

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/chaos/history"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// Role is a label of a Host, by which the grants select it.
type Role string

// RoleLabel has the Role.
const RoleLabel = "role"

// The roles. Without teams, each server is a fencer.
const (
	fencer Role = "fencer"
	// open passes between the teams in place, and each may have one.
	open Role = "open"
	// closed is offered to all, but stays with the namespace that gets it first: no Machine has an image.
	closed Role = "closed"
)

var (
	teamRoles = []Role{fencer, fencer, open, open, closed}
	teams     = []string{"team-a", "team-b"}
)

// Tenant is a namespace with Machines. Their names begin with its prefix, since a history goes by names.
type Tenant struct {
	*lab.Lab
	Pool *lab.Pool
	// Most is how many hosts it can have.
	Most   int
	prefix string
}

// addTeams makes grants under which every host has a Machine, if each Tenant asks for its Most.
func (f *Fleet) addTeams() {
	f.grant(f.Namespace, "rest", v1alpha1.HostGrantSpec{}, fencer, closed)
	f.Tenants[0].Most = 3
	for _, name := range teams {
		team := f.AddTeam(name + "-" + f.Namespace)
		f.grant(team.Namespace, "rest", v1alpha1.HostGrantSpec{}, fencer, closed)
		f.grant(team.Namespace, "open", v1alpha1.HostGrantSpec{MaxHosts: new(int32(1)), InPlaceReuse: true}, open)
		team.CreateCluster()
		team.WaitCluster()
		f.Tenants = append(f.Tenants, &Tenant{Lab: team.Lab, Most: 2, prefix: name + "-"})
	}
}

func (f *Fleet) grant(namespace, name string, spec v1alpha1.HostGrantSpec, roles ...Role) {
	selected := metav1.LabelSelectorRequirement{Key: RoleLabel, Operator: metav1.LabelSelectorOpIn}
	for _, role := range roles {
		selected.Values = append(selected.Values, string(role))
	}
	spec.Namespace, spec.HostSelector = namespace, &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{selected}}
	f.Create(&v1alpha1.HostGrant{ObjectMeta: f.Meta(namespace + "-" + name), Spec: spec})

	g := history.Grant{Max: spec.MaxHosts, InPlace: spec.InPlaceReuse}
	if namespace != f.Namespace {
		g.Team = namespace
	}
	for _, s := range f.Servers {
		if slices.Contains(roles, s.Role) {
			g.Hosts = append(g.Hosts, s.Name)
		}
	}
	f.grants = append(f.grants, g)
}

// Home returns the namespace of the Machine with that name.
func (f *Fleet) Home(machine string) *lab.Lab {
	for _, t := range f.Tenants[1:] {
		if strings.HasPrefix(machine, t.prefix) {
			return t.Lab
		}
	}
	return f.Lab
}

// Machine finds a Machine in any of the fleet's namespaces.
func (f *Fleet) Machine(name string) *lab.Machine { return f.Home(name).Machine(name) }

// MachineNames are for the Machines that are not a pool's.
func (f *Fleet) MachineNames() (names []string) {
	for _, t := range f.Tenants {
		names = append(names, t.prefix+"named-a", t.prefix+"named-b")
	}
	return names
}
