package entries

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lease"
)

// site has a fencer that is to get the entry of h.
type site struct {
	Fencer
	h      *v1alpha1.Host
	secret *corev1.Secret
}

func newSite() *site {
	rack := map[string]string{"rack": "a"}
	return &site{
		Fencer: Fencer{
			Name:   "f",
			Host:   &v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Name: "f", Labels: rack}, Spec: v1alpha1.HostSpec{Fencer: true, JournalID: "j"}},
			Report: &lease.Report{Journal: "j", Fencer: &lease.Fencer{EntryKey: "k"}},
		},
		h: &v1alpha1.Host{ObjectMeta: metav1.ObjectMeta{Name: "h"}, Spec: v1alpha1.HostSpec{
			BMC: &v1alpha1.BMCAccess{Address: "ipmi://bmc", CredentialsName: "s", FencerSelector: &metav1.LabelSelector{MatchLabels: rack}},
		}},
		secret: &corev1.Secret{Data: map[string][]byte{"username": []byte("admin\n"), "password": []byte("swordfish\r\n")}},
	}
}

func (s *site) secrets(string) *corev1.Secret { return s.secret }

func (s *site) list(t lease.Target) { s.Report.Fencer.Targets = append(s.Report.Fencer.Targets, t) }

type changes []func(*site)

func holds(s *site) {
	e, _ := Secrets(s.secrets).entry(s.h)
	s.list(lease.Target{Host: "h", Revision: e.Revision})
}

func open(s *site)       { s.h.Spec.Fencing = &v1alpha1.Fencing{Open: []v1alpha1.Attempt{{Fencer: "f"}}} }
func runs(s *site)       { s.Report.Fencer.Targets[0].Attempt.Outcome = lease.Running }
func unlabelled(s *site) { s.Host.Labels = nil }
func noBMC(s *site)      { s.h.Spec.BMC = nil }
func edited(s *site)     { s.secret.ResourceVersion = "2" }

func typed(t corev1.SecretType) func(*site) { return func(s *site) { s.secret.Type = t } }

func key(name, value string) func(*site) {
	return func(s *site) { s.secret.Data[name] = []byte(value) }
}

func local(n int) func(*site) {
	return func(s *site) {
		for i := range n {
			s.list(lease.Target{Host: fmt.Sprint("local", i)})
		}
	}
}

func TestPlanAndProblem(t *testing.T) {
	const given = "+h admin:swordfish"
	for name, tc := range map[string]struct {
		changes       changes
		plan, problem string
	}{
		"a selected fencer gets it":      {nil, given, ""},
		"an idle fleet costs nothing":    {changes{holds}, "", ""},
		"an edited Secret is sent":       {changes{holds, edited}, given, ""},
		"{} selects every fencer":        {changes{unlabelled, func(s *site) { s.h.Spec.BMC.FencerSelector.MatchLabels = nil }}, given, ""},
		"no selector selects none":       {changes{func(s *site) { s.h.Spec.BMC.FencerSelector = nil }}, "", "no fencerSelector"},
		"a bad selector selects none":    {changes{func(s *site) { s.h.Spec.BMC.FencerSelector.MatchLabels = map[string]string{"a b": ""} }}, "", "no valid label"},
		"never the host itself":          {changes{func(s *site) { s.h.Name = "f" }}, "", "matches no other"},
		"the label is gone":              {changes{holds, unlabelled}, "-h", "matches no other"},
		"spec.fencer is gone":            {changes{holds, func(s *site) { s.Host.Spec.Fencer = false }}, "-h", "matches no other"},
		"the fencer's Host is gone":      {changes{holds, func(s *site) { s.Host = nil }}, "-h", "matches no other"},
		"spec.bmc is gone":               {changes{holds, noBMC}, "-h", ""},
		"the Secret is gone":             {changes{holds, func(s *site) { s.secret = nil }}, "-h", "does not exist"},
		"another journal":                {changes{func(s *site) { s.Report.Journal = "other" }}, "", "journal"},
		"a team's binding":               {changes{func(s *site) { s.Host.Spec.Binding = &v1alpha1.Binding{}; s.Host.Spec.Binding.Machine.Namespace = "t" }}, "", "a team"},
		"a team's former system":         {changes{func(s *site) { s.Report.LastTenant = &lease.Tenant{Namespace: "t"} }}, "", "a team"},
		"an older agent":                 {changes{func(s *site) { s.Report.Fencer = nil }}, "", "upgrade"},
		"no agent":                       {changes{func(s *site) { s.Report = nil }}, "", "not connected"},
		"the config's entry wins":        {changes{func(s *site) { s.list(lease.Target{Host: "h"}) }}, "", ""},
		"an open attempt keeps it":       {changes{holds, open, noBMC}, "", ""},
		"but brings no new password":     {changes{holds, open, unlabelled, edited}, "", "matches no other"},
		"a running attempt keeps it":     {changes{holds, runs, noBMC}, "", ""},
		"and holds a new password back":  {changes{holds, runs, edited}, "", ""},
		"a restarted fencer can answer":  {changes{open, unlabelled}, "+h :", "matches no other"},
		"the last place":                 {changes{local(lease.MaxTargets - 1)}, given, ""},
		"a full list":                    {changes{local(lease.MaxTargets)}, "", "limit"},
		"a plain Secret":                 {changes{typed(corev1.SecretTypeOpaque)}, given, ""},
		"one for a login":                {changes{typed(corev1.SecretTypeBasicAuth)}, given, ""},
		"a registry's is never sent":     {changes{typed(corev1.SecretTypeDockerConfigJson)}, "", "its type"},
		"nor is one of ours":             {changes{typed("hostlease.io/join-token")}, "", "its type"},
		"a missing key":                  {changes{key("password", "\n")}, "", "password is missing"},
		"two lines":                      {changes{key("password", "swordfish\nb")}, "", "several lines"},
		"a password that is not base64":  {changes{key("password", "\xa5\xab")}, "", "base64"},
		"a long password":                {changes{key("password", strings.Repeat("swordfish", 200))}, "", "over 1024 bytes"},
		"a CA that is none":              {changes{key("ca.crt", "swordfish")}, "", "no certificate"},
		"spaces in a password are meant": {changes{key("password", "\ufeff a b \n")}, "+h admin: a b ", ""},
	} {
		s := newSite()
		for _, change := range tc.changes {
			change(s)
		}
		var plan, problem string
		c := s.Plan([]*v1alpha1.Host{s.h}, s.secrets)
		for _, host := range c.Drop {
			plan += "-" + host
		}
		for _, e := range c.Put {
			plan += fmt.Sprintf("+%s %s:%s", e.Host, e.Username, e.Password)
		}
		if s.h.Spec.BMC != nil {
			if c := Problem(s.h, []Fencer{s.Fencer}, s.secrets); c != nil {
				problem = c.Message
			}
		}
		if plan != tc.plan || !strings.Contains(problem, tc.problem) || tc.problem == "" && problem != "" || strings.Contains(problem, "swordfish") {
			t.Errorf("%s: got %q and %q, want %q and %q", name, plan, problem, tc.plan, tc.problem)
		}
	}
}

func TestOnlyAnOpenAttemptTakesAnothersPlace(t *testing.T) {
	s := newSite()
	local(lease.MaxTargets - 1)(s)
	holds(s)
	first := s.h.DeepCopy()
	first.Name = "a"
	hosts := []*v1alpha1.Host{first, s.h}
	if c := s.Plan(hosts, s.secrets); !c.Empty() {
		t.Errorf("a newcomer: %+v", c)
	}
	first.Spec.Fencing = &v1alpha1.Fencing{Open: []v1alpha1.Attempt{{Fencer: "f"}}}
	if c := s.Plan(hosts, s.secrets); len(c.Drop) != 1 || len(c.Put) != 1 || c.Put[0].Host != "a" {
		t.Errorf("an open attempt: %+v", c)
	}
}

func TestAPasswordReadsTheSameHoweverItWasSaved(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for range 500 {
		password := "x"
		for range random.IntN(12) {
			password = pick("", " ", "é") + password + pick(" ", "\t", `"`, `\`, "%s", "#", "ü")
		}
		s := newSite()
		key("password", pick("", "\ufeff")+pick("", "\n")+password+pick("", "\n", "\r\n", "\n \n"))(s)
		if e, err := Secrets(s.secrets).entry(s.h); err != nil || e.Password != password {
			t.Fatalf("%q reads as %q, %v", s.secret.Data["password"], e.Password, err)
		}
	}
}
