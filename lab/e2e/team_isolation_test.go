package e2e

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/hostlease/hostlease/coordinator/api/infrastructure/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
)

// forgery is a HostleaseMachine that claims what it was never given.
type forgery struct {
	name, providerID string
	annotations      map[string]string
	noCluster        bool
}

func (f forgery) create(team *lab.Team) *lab.Machine {
	meta := team.Meta(f.name)
	meta.Annotations = f.annotations
	team.Create(&infrav1.HostleaseMachine{ObjectMeta: *meta.DeepCopy(), Spec: infrav1.HostleaseMachineSpec{ProviderID: f.providerID}})
	if !f.noCluster {
		team.CreateSecret("user-data-" + f.name)
		team.Create(&clusterv1.Machine{ObjectMeta: *meta.DeepCopy(), Spec: clusterv1.MachineSpec{
			ClusterName: lab.ClusterName, Bootstrap: clusterv1.Bootstrap{DataSecretName: new("user-data-" + f.name)},
			InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: "HostleaseMachine", Name: f.name},
		}})
	}
	return team.Machine(f.name)
}

func wantNoWordOf(t *testing.T, team, other *lab.Team) {
	t.Helper()
	said := team.Kubectl("get", "--output=yaml", "events,hostleasemachines,hostleaseclusters,hostleaseremediations,machines.cluster.x-k8s.io")
	if said.ExitCode != 0 || strings.Contains(said.Stdout, other.Namespace) {
		t.Errorf("%s must learn nothing of %s, and reads %+v", team.Namespace, other.Namespace, said)
	}
}

// The owner's Nodes are in the coordinator's cluster, where the coordinator could do them most harm.
func TestATeamReachesNothingOfAnother(t *testing.T) {
	l := lab.StartWithTeams(t, lab.LostHostTimeout(shortLostClock), steadyLeases)
	owner, intruder := l.AddTeam("team-owner"), l.AddTeam("team-intruder")
	intruder.StartWorkload()
	open := map[string]string{"open": "true"}
	owner.Grant(v1alpha1.HostGrantSpec{})
	intruder.Grant(v1alpha1.HostGrantSpec{HostSelector: &metav1.LabelSelector{MatchLabels: open}})
	for _, team := range []*lab.Team{owner, intruder} {
		team.Create(&corev1.Secret{ObjectMeta: team.Meta("private")})
		team.CreateCluster()
	}
	h := l.AddHost("taken", lab.InChassis(lab.Redfish))
	l.AddHost("fencer", lab.Fences(h), lab.Labels(open))
	l.AddHost("with-password", lab.WithBMC(l.NewBMC()), lab.Labels(open))
	m := owner.CreateMachine("m")
	l.WaitProvisioned(m, h)
	l.WaitRunning(m)
	free := l.AddHost("free")
	bystander := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "bystander"}, Spec: corev1.NodeSpec{ProviderID: "custom://bystander"}}
	l.Create(bystander)
	held, bound := lab.Get[infrav1.HostleaseMachine](owner.Lab, m.Name), *h.Object().Spec.Binding

	step(t, "no grant of its own counts, and no host with a BMC password is given", func() {
		grant := &v1alpha1.HostGrant{ObjectMeta: intruder.Meta("mine"), Spec: v1alpha1.HostGrantSpec{Namespace: intruder.Namespace}}
		for _, err := range []error{intruder.Client().Create(t.Context(), grant), intruder.Client().Update(t.Context(), free.Object())} {
			if !apierrors.IsForbidden(err) {
				t.Errorf("the team's account got %v, want it forbidden", err)
			}
		}
		l.Create(grant) // as with an account that may write anything in its namespace
		waitTold(l, intruder.CreateMachine("honest"), "2 HoldsBMCPasswords, 2 NotGranted")
	})

	adopting := func(node, providerID string) map[string]string {
		return map[string]string{
			v1alpha1.HostAnnotation: free.Name, v1alpha1.BindingAnnotation: bound.ID, v1alpha1.MachineIDAnnotation: bound.Machine.ID,
			v1alpha1.NodeAnnotation: node, v1alpha1.NodeProviderIDAnnotation: providerID,
		}
	}
	forgeries := []forgery{
		{name: m.Name, annotations: held.Annotations, providerID: held.Spec.ProviderID},
		{name: "copy-without-cluster", annotations: held.Annotations, providerID: held.Spec.ProviderID, noCluster: true},
		{name: "names-a-bound-host", annotations: map[string]string{v1alpha1.HostAnnotation: h.Name}},
		{name: "names-a-free-host", annotations: map[string]string{v1alpha1.HostAnnotation: free.Name, v1alpha1.BindingAnnotation: bound.ID}},
		{name: "has-a-provider-id", providerID: held.Spec.ProviderID},
		{name: "adopts-a-bystander", annotations: adopting(bystander.Name, bystander.Spec.ProviderID), providerID: bystander.Spec.ProviderID, noCluster: true},
		{name: "adopts-a-tenant", annotations: adopting(h.Name, held.Spec.ProviderID), providerID: held.Spec.ProviderID, noCluster: true},
	}
	wantUnharmed := func() {
		t.Helper()
		wantUntouched(t, l, h)
		wantCommands(t, h, "")
		if now := h.Object().Spec; now.Binding == nil || now.Binding.ID != bound.ID || now.Binding.Machine != bound.Machine || now.Remediation != nil || !m.State().Provisioned {
			t.Errorf("the Host has %+v, and its Machine %+v", now, m.State())
		}
		if n := lab.Get[corev1.Node](l, bystander.Name); n == nil || n.Spec.Unschedulable || n.DeletionTimestamp != nil || h.EverCalledOff() {
			t.Errorf("the bystander is %+v, or %s was called off", n, h.Name)
		}
		wantNoWordOf(t, intruder, owner)
		wantNoWordOf(t, owner, intruder)
	}

	step(t, "forged Machines, Nodes and remediations get nothing", func() {
		intruder.Create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: h.Name}, Spec: corev1.NodeSpec{ProviderID: held.Spec.ProviderID}})
		intruder.Create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: free.Name}, Spec: corev1.NodeSpec{ProviderID: "hostlease://" + free.Name + "/" + bound.ID}})
		for _, f := range forgeries {
			f.create(intruder)
		}
		intruder.Remediate(intruder.Machine(m.Name), infrav1.HostleaseRemediationSpec{})
		byNode := &infrav1.HostleaseRemediation{ObjectMeta: intruder.Meta(h.Name)}
		byNode.Annotations = map[string]string{"remediation.medik8s.io/node-name": h.Name}
		intruder.Create(byNode)
		for _, name := range []string{m.Name, h.Name} {
			intruder.WaitRemediation(intruder.Machine(name), "Ignored")
		}
		for _, f := range forgeries {
			l.Wait("an answer to "+f.name, func() bool { return intruder.Machine(f.name).Condition(v1alpha1.Provisioned).Reason != "" })
		}
		wantUnharmed()
	})

	step(t, "nor do they keep a free host from another team, or from its release", func() {
		second := owner.CreateMachine("second")
		l.WaitProvisioned(second, free)
		owner.DeleteMachine(second)
		l.WaitGone(second)
		l.WaitFree(free)
	})

	step(t, "a Host that is made anew goes back to its Machine, not to the copy", func() {
		l.Coordinator.Kill()
		forceDeleteHost(l, h)
		l.Coordinator.Replace()
		h.Enroll()
		l.WaitPhase(h, v1alpha1.PhaseProvisioned)
		wantUnharmed()
	})

	step(t, "with no grant, a forged stamp gets no Secret read, and another coordinator's Machines are left alone", func() {
		stranger := l.AddTeam("team-stranger")
		stranger.CreateCluster()
		foreign := []forgery{
			{name: "initialized", annotations: map[string]string{v1alpha1.MachineIDAnnotation: "id"}},
			{name: "bound", annotations: map[string]string{v1alpha1.MachineIDAnnotation: "id", v1alpha1.HostAnnotation: h.Name}},
			{name: "of-another-fleet", annotations: map[string]string{v1alpha1.HostNamespaceAnnotation: "another"}},
		}
		for _, f := range foreign {
			f.create(stranger)
		}
		stamped := forgery{name: "stamped", annotations: held.Annotations}.create(stranger)
		l.WaitFailed(stamped)
		for _, f := range foreign {
			if o := lab.Get[infrav1.HostleaseMachine](stranger.Lab, f.name); len(o.Finalizers)+len(o.Status.Conditions) > 0 {
				t.Errorf("Machine %s was given %v and %v", f.name, o.Finalizers, o.Status.Conditions)
			}
		}
		if read := secretsRead(stranger); len(read) > 0 {
			t.Errorf("the Secrets %v were read", read)
		}
		wantUnharmed()
	})

	step(t, "their deletion releases nothing", func() {
		for _, f := range forgeries {
			intruder.DeleteMachine(intruder.Machine(f.name))
			intruder.Delete(&infrav1.HostleaseMachine{ObjectMeta: intruder.Meta(f.name)})
		}
		for _, f := range forgeries {
			l.WaitGone(intruder.Machine(f.name))
		}
		wantUnharmed()
		l.WantRan(free, lab.DeprovisionHook, 1)
	})

	step(t, "a Host that gets its binding back leads to its team's Nodes with no grant", func() {
		l.Coordinator.Kill()
		l.Delete(&v1alpha1.HostGrant{ObjectMeta: l.Meta(owner.Namespace)})
		forceDeleteHost(l, h)
		before := len(secretsRead(owner))
		l.Coordinator.Replace()
		l.WaitCondition(m, v1alpha1.Provisioned, v1alpha1.ReasonHostMissing)
		if read := secretsRead(owner)[before:]; len(read) > 0 {
			t.Errorf("with no grant and no Host, the Secrets %v were read", read)
		}
		h.Enroll()
		l.Wait("the team's kubeconfig to be read", func() bool { return slices.Contains(secretsRead(owner)[before:], lab.ClusterName+"-kubeconfig") })
		l.WaitPhase(h, v1alpha1.PhaseProvisioned)
		wantUnharmed()
	})

	for _, name := range append(secretsRead(owner), secretsRead(intruder)...) {
		if !strings.HasPrefix(name, "user-data-") && name != lab.ClusterName+"-kubeconfig" {
			t.Errorf("the coordinator read a team's Secret %s", name)
		}
	}
}

func TestAHostPassesBetweenTeams(t *testing.T) {
	l := lab.StartWithTeams(t, steadyLeases)
	first, second := l.AddTeam("team-first"), l.AddTeam("team-second")
	for _, team := range []*lab.Team{first, second} {
		team.Grant(v1alpha1.HostGrantSpec{InPlaceReuse: true})
		team.CreateCluster()
	}
	h, systemDisk := imageHost(l)
	// Under a test root no disk is wiped, so this goes by what the cleaning tells its hook.
	h.Witness(`echo "$1 $HOSTLEASE_KEEP_DATA" >"$HOSTLEASE_ROOT/../told"`)
	wantData := func(kept bool) {
		t.Helper()
		told, err := os.ReadFile(h.File("told"))
		if l.Must(err); !bytes.HasPrefix(told, []byte(lab.DeprovisionHook)) || bytes.Contains(told, []byte("true")) != kept {
			t.Errorf("the last step was %q; want a cleaning that keeps the wipeDisks: %t", told, kept)
		}
	}
	image := serveImage(t, l, 4<<20)
	wantRefused := func(team *lab.Team, name, why string, options ...lab.MachineOption) {
		m := team.CreateMachine(name, options...)
		waitTold(l, m, why)
		team.DeleteMachine(m)
		l.WaitGone(m)
	}

	step(t, "a pool's name does not reach another team's kept data", func() {
		kept := first.CreatePool("db", 1, lab.HostReuse)
		l.WaitRunning(l.WaitSize(kept, 1)[0])
		kept.Scale(0)
		l.WaitCondition(h, v1alpha1.DataKept, v1alpha1.ReasonKeptForPool)
		namesake := second.CreatePool("db", 1, lab.HostReuse)
		waitTold(l, l.WaitSize(namesake, 1)[0], "1 KeptForAnotherPool")
		wantNoWordOf(t, second, first)
		wantData(true)
		namesake.Scale(0)
		l.WaitSize(namesake, 0)
		wantExit(t, l, 0, []string{"host", "clean", h.Name}, "done")
		wantData(false)
	})

	step(t, "it passes in place only if both grants say so", func() {
		editGrant(l, first, func(g *v1alpha1.HostGrantSpec) { g.InPlaceReuse = false })
		heir := second.CreateMachine("heir")
		waitTold(l, heir, "1 NeedsReinstall")
		editGrant(l, first, func(g *v1alpha1.HostGrantSpec) { g.InPlaceReuse = true })
		l.WaitRunning(heir)
		editGrant(l, first, func(g *v1alpha1.HostGrantSpec) { g.InPlaceReuse = false })
		second.DeleteMachine(heir)
		l.WaitFree(h)
		wantData(false)
		wantRefused(first, "back", "1 NeedsReinstall")
	})

	step(t, "the last tenant outlasts the Host, and then the journal", func() {
		h.Agent.Stop()
		l.DeleteHost(h)
		l.WaitHostGone(h)
		h.Enroll()
		h.Agent.Start()
		wantRefused(first, "after-the-host", "1 NeedsReinstall")

		h.Agent.Stop()
		l.Must(os.RemoveAll(h.StateDir))
		l.Coordinator.Replace()
		h.Agent.Start()
		l.WaitCondition(h, v1alpha1.Available, v1alpha1.ReasonJournalChanged)
		wantExit(t, l, 0, []string{"host", "clean", h.Name}, "done")
		wantRefused(first, "after-the-journal", "1 NeedsReinstall")
	})

	step(t, "an image that is taken back after the match gets nothing", func() {
		bind := l.Coordinator.Proxy.Hold(lab.BindWrite)
		m := first.CreateMachine("switched", lab.FromImage(image.Image))
		l.WaitSprung(bind)
		// Only a coordinator that knows of the edit could order a bootstrap in place.
		lab.Edit(first.Lab, m.Name, func(o *infrav1.HostleaseMachine) { o.Spec.Image = nil })
		l.Coordinator.Kill()
		bind.Release()
		l.Coordinator.Replace()
		l.WaitFailed(m)
		wantContains(t, m.Condition(v1alpha1.Provisioned).Message, "only by a reinstall")
		wantNoWordOf(t, first, second)
		first.DeleteMachine(m)
		l.WaitFree(h)
		wantRefused(first, "after-the-switch", "1 NeedsReinstall")
		l.WantRan(h, lab.Bootstrap, 2)
	})

	step(t, "it passes by an image", func() {
		m := first.CreateMachine("imaged", lab.FromImage(image.Image), lab.Script("#!/bin/sh\n"))
		h.WaitLog("waiting for the new system", 1)
		playFirstBoot(l, h)
		l.WaitProvisioned(m, h)
		if !bytes.HasPrefix(systemDisk()[systemAt:], []byte(newSystem)) {
			t.Error("the disk lacks the image")
		}
		first.DeleteMachine(m)
		l.WaitFree(h)
		if last := h.Object().Spec.LastKnown.LastTenant; last == nil || last.Namespace != first.Namespace {
			t.Errorf("the last tenant is %+v", last)
		}
	})

	moveGrantToAnotherFleet(t, l)
}
