package openshift

import (
	"strings"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/coordinator/internal/binding"
	"github.com/hostlease/hostlease/coordinator/internal/decide"
	"github.com/hostlease/hostlease/coordinator/internal/decide/lifecycle"
	"github.com/hostlease/hostlease/coordinator/internal/decide/status"
)

func machine(fields string) *machinev1.Machine {
	m := &machinev1.Machine{}
	m.Spec.ProviderSpec.Value = &runtime.RawExtension{Raw: []byte(`{"apiVersion":"hostlease.io/v1alpha1","kind":"MachineProviderSpec",` + fields + `}`)}
	return m
}

func TestProviderSpecErrorsNameTheField(t *testing.T) {
	const data = `"userData":{"name":"s"},`
	for fields, want := range map[string]string{
		data + `"metadata":{"creationTimestamp":null},"hostReuse":false`: "",
		data + `"hostReuse":"true"`:                                      "hostReuse must be true or false",
		data + `"hostSelector":{"matchExpressions":{}}`:                  "hostSelector.matchExpressions must be a list",
		data + `"HostSelector":{}`:                                       `"HostSelector"`,
		data + `"hostSelector":{"rack":"r1"}`:                            `"hostSelector.rack"`,
		data + `"hostSelector":{"matchLabels":{"a":1}}`:                  "hostSelector.matchLabels.a must be text",
		data + `"hostSelector":{"matchLabels":{"":"x"}}`:                 "hostSelector:",
		data + `"image":{"url":"x"}`:                                     "image.url",
		data + `"image":{"url":"https://i/x","checksum":"md5:00"}`:       "image.checksum",
		data + `"image":{"url":"https://i/x","size":"4Gi","checksum":"SHA256:` + strings.Repeat("A", 64) + `\n"}`: "",
		data + `"kind":5`:                                                "kind must be text",
		data + `"APIVERSION":5`:                                          `"APIVERSION"`,
		data + `"image":{"size":"1e-999999999"}`:                         "image.size must be a quantity",
		data + `"image":{"size":"1e999999999"}`:                          "image.size must be a quantity",
		data + `"image":{"size":1e30}`:                                   "image.size must be a quantity",
		data + `"metadata":{"creationTimestamp":"2026-01-02t03:04:05z"}`: "",
		data + `"metadata":{"creationTimestamp":"today"}`:                "metadata.creationTimestamp must be a time",
		data + `"hostSelector":{"matchExpressions":[{"values":[` + strings.Repeat(`"a",`, 20000) + `"a"]}]}`: "hostSelector has 20002",
		`"userData":"s"`:                              "userData must be a mapping",
		`"userData":{"name":"../s"}`:                  "userData.name",
		`"userData":{"name":"s","namespace":"other"}`: "userData.namespace",
	} {
		if got := view(machine(fields)).Invalid; !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%.200s: got %q, want %q", fields, got, want)
		}
	}
}

// The lab's CRD is that of the default feature set, which lacks these fields.
func TestAuthoritativeAPI(t *testing.T) {
	const ours, theirs = machinev1.MachineAuthorityMachineAPI, machinev1.MachineAuthorityClusterAPI
	for _, tc := range []struct {
		spec, status, wantStatus machinev1.MachineAuthority
		paused                   corev1.ConditionStatus
	}{
		{ours, "", ours, corev1.ConditionFalse},
		{theirs, "", theirs, corev1.ConditionTrue},
		{theirs, ours, ours, corev1.ConditionFalse},
		{ours, machinev1.MachineAuthorityMigrating, machinev1.MachineAuthorityMigrating, corev1.ConditionTrue},
	} {
		o := machine(`"userData":{"name":"s"}`)
		o.Spec.AuthoritativeAPI, o.Status.AuthoritativeAPI = tc.spec, tc.status
		m := view(o)
		setStatus(o, m, binding.MachineStatus{})
		if o.Status.AuthoritativeAPI != tc.wantStatus || find(o.Status.Conditions, pausedCondition).Status != tc.paused ||
			m.Paused != (tc.paused == corev1.ConditionTrue) || m.Paused != (o.Status.Phase == nil) {
			t.Errorf("%+v: got %+v", tc, o.Status)
		}
	}
}

func TestPlatformConditions(t *testing.T) {
	var a Adapter
	o := machine(`"userData":{"name":"s"}`)
	o.CreationTimestamp, o.Annotations = metav1.Now(), map[string]string{v1alpha1.HostAnnotation: "h"}
	has := func(age time.Duration, kind v1alpha1.ConditionType) bool {
		setStatus(o, a.placed(o), binding.MachineStatus{Now: o.CreationTimestamp.Add(age)})
		return find(o.Status.Conditions, machinev1.ConditionType(kind)) != nil
	}
	if has(time.Hour, v1alpha1.CSRApprovalNeeded) || !has(3*time.Hour, v1alpha1.CSRApprovalNeeded) {
		t.Error("want CSRApprovalNeeded after two hours, and not before")
	}
	if o.Status.NodeRef = (&corev1.ObjectReference{}); has(3*time.Hour, v1alpha1.CSRApprovalNeeded) || has(0, v1alpha1.Misplaced) {
		t.Error("want neither condition on a Machine that has its Node")
	}
	a.otherProvider.Store(new(configv1.BareMetalPlatformType))
	if o.Annotations, o.Status = nil, (machinev1.MachineStatus{}); !has(0, v1alpha1.Misplaced) || lifecycle.Waiting(a.placed(o)) {
		t.Error("want a Machine beside another provider Misplaced, and given no host")
	}
}

func TestMisplacedAdvisesANamespaceOnlyWhereThatHelps(t *testing.T) {
	for platform, helps := range map[configv1.PlatformType]bool{
		"BareMetal": true, "OpenStack": true,
		"AWS": false, "Azure": false, "GCP": false, "Nutanix": false, "PowerVS": false, "VSphere": false,
	} {
		var a Adapter
		a.otherProvider.Store(&platform)
		got := a.placed(machine(`"userData":{"name":"s"}`)).Misplaced
		if strings.Contains(got, "a namespace of its own") != helps || strings.Contains(got, "webhooks") == helps {
			t.Errorf("%s: got %q", platform, got)
		}
	}
}

// A health check counts its wait for a Node from lastUpdated, and not at all without it.
func TestHealthCheckWaitsForAReinstall(t *testing.T) {
	o := machine(`"userData":{"name":"s"},"image":{"url":"https://i/x","checksum":"sha256:` + strings.Repeat("a", 64) + `"}`)
	o.Annotations = map[string]string{v1alpha1.HostAnnotation: "h", v1alpha1.BindingAnnotation: "b"}
	o.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: "h"}}
	start := time.Now()
	for _, step := range []struct {
		name              string
		at, since         time.Duration
		hung, provisioned bool
	}{
		{name: "writing", at: time.Minute},
		{name: "hung", at: time.Hour, since: time.Hour, hung: true},
		{name: "still hung", at: 2 * time.Hour, since: time.Hour, hung: true},
		{name: "moving again", at: 3 * time.Hour},
		{name: "provisioned", at: 4 * time.Hour, since: 4 * time.Hour, provisioned: true},
	} {
		if step.provisioned {
			o.Spec.ProviderID = new(binding.ProviderID("h", "b", nil))
		}
		var f decide.Facts
		f.Now, f.Machine, f.Key.Name, f.Host, f.ReinstallHung = start.Add(step.at), view(o), "h", &v1alpha1.Host{}, step.hung
		f.Host.Spec.Binding = &v1alpha1.Binding{ID: "b", Machine: f.Machine.Ref.Stored("")}
		s, _ := status.OfMachine(f.ForStatus(), binding.Step{})
		setStatus(o, f.Machine, s)
		if got := o.Status.LastUpdated; (got == nil) != (step.since == 0) || got != nil && got.Sub(start) != step.since {
			t.Errorf("%s: lastUpdated is %v", step.name, got)
		}
	}
}

func TestANodeThatNodelinkMissesIsLinked(t *testing.T) {
	o := machine(`"userData":{"name":"s"}`)
	o.Annotations = map[string]string{v1alpha1.HostAnnotation: "h", v1alpha1.BindingAnnotation: "b"}
	o.Spec.ProviderID = new(binding.ProviderID("h", "b", nil))
	setStatus(o, view(o), binding.MachineStatus{Node: &binding.Node{Name: "h"}})
	if *o.Status.Phase != machinev1.PhaseRunning {
		t.Errorf("the phase is %s", *o.Status.Phase)
	}
}
