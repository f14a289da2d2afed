package chart

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/jsonpath"

	"github.com/hostlease/hostlease/lab/internal/tools"
)

const (
	openShift    = "openshift: {enabled: true, image: MACHINE_API_IMAGE}\n"
	loadBalancer = "gate: {loadBalancer: {enabled: true}}\n"
	monitoring   = "monitoring: {podMonitor: {enabled: true}, alerts: {enabled: true}, dashboard: {enabled: true}}\n"
)

func wantSame(t *testing.T, plain, chart objects) {
	t.Helper()
	if diff := cmp.Diff(plain, chart); diff != "" {
		t.Errorf("the plain manifests (-) and the chart (+) differ:\n%s", diff)
	}
}

func TestChartGivesThePlainManifests(t *testing.T) {
	needHelm(t)
	always := read(t, packaging, "crds/*", "manifests/namespace.yaml", "manifests/coordinator.yaml") + "---\n"
	dashboard, err := json.Marshal(read(t, packaging, "monitoring/dashboard.json"))
	must(t, err)
	monitors := read(t, packaging, "monitoring/podmonitor.yaml") + fmt.Sprintf(`---
apiVersion: v1
kind: ConfigMap
metadata: {name: hostlease-dashboard, namespace: hostlease, labels: {grafana_dashboard: "1"}}
data: {hostlease.json: %s}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: hostlease, namespace: hostlease}
spec:
  %s`, dashboard, strings.ReplaceAll(read(t, packaging, "monitoring/alerts.yaml"), "\n", "\n  "))

	for name, tc := range map[string]struct{ values, plain string }{
		"by default":           {"", always},
		"for OpenShift":        {openShift, always + read(t, packaging, "manifests/openshift.yaml")},
		"with a load balancer": {loadBalancer, always + read(t, packaging, "manifests/gate-loadbalancer.yaml")},
		"with monitoring":      {monitoring, always + monitors},
		"no file is left out":  {openShift + loadBalancer, read(t, packaging, "crds/*", "manifests/*")},
	} {
		t.Run(name, func(t *testing.T) { wantSame(t, parse(t, tc.plain), render(t, source, "hostlease", tc.values)) })
	}
}

func TestArchiveHasTheReleasesManifests(t *testing.T) {
	needHelm(t)
	dist := t.TempDir()
	t.Setenv("MAKEFLAGS", "")
	t.Setenv("VERSION", "1.2.3-rc.1")
	t.Setenv("IMAGE", "registry.example:5000/fleet/coordinator")
	must(t, tools.Package(t.Context(), dist, "-no-programs"))
	archive := filepath.Join(dist, "hostlease-1.2.3-rc.1.tgz")
	wantSame(t, parse(t, read(t, dist, "*.yaml")), render(t, archive, "hostlease", openShift+loadBalancer))
	wantSame(t, render(t, source, "hostlease", monitoring+"image: {repository: registry.example:5000/fleet/coordinator, tag: v1.2.3-rc.1}"),
		render(t, archive, "hostlease", monitoring))

	_, err := run(t, noCluster, "", "helm", "lint", "--strict", archive)
	must(t, err)
	about, err := run(t, noCluster, "", "helm", "show", "chart", archive)
	if must(t, err); !strings.Contains(about, "\nversion: 1.2.3-rc.1\n") {
		t.Errorf("the chart has another version:\n%s", about)
	}
}

func TestSecondReleaseSharesNothing(t *testing.T) {
	needHelm(t)
	const all = openShift + loadBalancer + monitoring
	first := render(t, source, "hostlease", all)
	// One could end in the name of another role, and the others read as no string in YAML.
	for _, namespace := range []string{"teams", "123", "no"} {
		second := render(t, source, namespace, all+"crds: {enabled: false}")
		for key, o := range second {
			text, err := o.MarshalJSON()
			must(t, err)
			if o.GetNamespace() != namespace && first[key] != nil {
				t.Errorf("both releases have %s", key)
			}
			if strings.Contains(string(text), `"namespace":"hostlease"`) || strings.Contains(string(text), "namespace=hostlease") {
				t.Errorf("%s names the first release's namespace: %s", key, text)
			}
			if role, ok := o.Object["roleRef"].(map[string]any); ok && second[fmt.Sprint(role["kind"], "/", role["name"])] == nil {
				t.Errorf("%s binds %v, which is not this release's", key, role)
			}
		}
	}
}

func TestTeamsOffDropsOnlyTheirRole(t *testing.T) {
	needHelm(t)
	want := render(t, source, "hostlease", "")
	maps.DeleteFunc(want, func(key string, _ *object) bool { return strings.HasSuffix(key, "/hostlease-coordinator-teams") })
	wantSame(t, want, render(t, source, "hostlease", "teams: {enabled: false}"))
}

func TestValuesReachTheirFields(t *testing.T) {
	needHelm(t)
	const (
		pod       = "Deployment/hostlease-coordinator .spec.template"
		container = pod + ".spec.containers[0]"
		gate      = "Service/hostlease-gate "
		balancer  = "Service/hostlease-gate-lb "
		// text would be a template, a comment, a field and a document, if anything read it.
		text = `"{{ fail .Release.Name }} a: 'b' # \"c\" $1 \\ é\n---\nkind: Secret\n"`
	)
	digest := "sha256:" + strings.Repeat("0", 64)
	// Each field is KIND/NAME and a path. What it should hold is YAML, and null if it should be absent.
	for values, fields := range map[string]map[string]string{
		`image: {repository: r.example/c, tag: "1.10", pullPolicy: Always}`: {
			container + ".image": "r.example/c:1.10", container + ".imagePullPolicy": "Always",
		},
		"image: {tag: v1, digest: " + digest + "}": {container + ".image": "localhost/hostlease-coordinator@" + digest},
		"resources: {limits: {memory: 2Gi}}":       {container + ".resources": "{requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 2Gi}}"},
		"{resources: null, tolerations: [], replicas: 0}": {
			container + ".resources": "null", pod + ".spec.tolerations": "null", "Deployment/hostlease-coordinator .spec.replicas": "0",
		},
		`{nodeSelector: {a: "", b: "true"}, tolerations: [{operator: Exists}], affinity: {podAffinity: {}}, priorityClassName: high, imagePullSecrets: [{name: r}]}`: {
			pod + ".spec.nodeSelector": `{a: "", b: "true"}`, pod + ".spec.tolerations": "[{operator: Exists}]", pod + ".spec.affinity": "{podAffinity: {}}",
			pod + ".spec.priorityClassName": "high", pod + ".spec.imagePullSecrets": "[{name: r}]",
		},
		`podLabels: {app.kubernetes.io/name: other, a: ""}`: {pod + ".metadata.labels": `{app.kubernetes.io/name: hostlease-coordinator, a: ""}`},
		"{replicas: 2, etcd: {endpoints: ['https://a:1', 'https://b:1'], secretName: s}}": {
			container + ".args[-4]": "--etcd-endpoints=https://a:1,https://b:1", pod + ".spec.volumes[-1].secret": "{secretName: s}",
			container + ".volumeMounts[-1].mountPath": "/etcd", container + ".args[-1]": "--etcd-key-file=/etcd/tls.key",
		},
		"gate: {url: 'https://$(NODE_IP):1', service: {type: ClusterIP}}": {
			container + `.env[?(@.name=="GATE_URL")].value`: "https://$(NODE_IP):1", gate + ".spec.type": "ClusterIP", gate + ".spec.ports[0].nodePort": "null",
		},
		"gate: {service: {nodePort: 32380}}": {gate + ".spec.ports[0].nodePort": "32380"},
		"gate: {service: {nodePort: 0}}":     {gate + ".spec.ports[0].nodePort": "null"},
		"gate: {loadBalancer: {enabled: true, class: c, sourceRanges: [192.0.2.0/24]}}": {
			balancer + ".spec.loadBalancerClass": "c", balancer + ".spec.loadBalancerSourceRanges": "[192.0.2.0/24]",
		},
		`namespace: {labels: {a: "", pod-security.kubernetes.io/enforce: baseline}}`: {
			"Namespace/hostlease .metadata.labels": `{a: "", pod-security.kubernetes.io/enforce: baseline, pod-security.kubernetes.io/warn: restricted}`,
		},
		"monitoring: {alerts: {enabled: true}, labels: {release: p}}": {"PrometheusRule/hostlease .metadata.labels": "{release: p}"},
		fmt.Sprintf("{extraArgs: [%s], podAnnotations: {a: %[1]s}, gate: {service: {annotations: {a: %[1]s}}, loadBalancer: {enabled: true, annotations: {a: %[1]s}}}}", text): {
			container + ".args[-1]": text, pod + ".metadata.annotations.a": text, gate + ".metadata.annotations.a": text, balancer + ".metadata.annotations.a": text,
		},
	} {
		all := render(t, source, "hostlease", values)
		for field, wanted := range fields {
			key, path, _ := strings.Cut(field, " ")
			query := jsonpath.New(field).AllowMissingKeys(true)
			must(t, query.Parse("{"+path+"}"))
			found, err := query.FindResults(all[key].Object)
			must(t, err)
			var got, want any
			if len(found[0]) > 0 {
				got = found[0][0].Interface()
			}
			must(t, yaml.NewYAMLToJSONDecoder(strings.NewReader(wanted)).Decode(&want))
			if !cmp.Equal(got, want) {
				t.Errorf("with %s, %s is %#v, want %#v", values, field, got, want)
			}
		}
	}
}

func TestMistakesAreRefused(t *testing.T) {
	needHelm(t)
	for values, named := range map[string]string{
		"nodeselector: {a: b}":                     "nodeselector",
		"gate: {service: {nodeport: 1}}":           "nodeport",
		"teams: {enable: false}":                   "enable",
		`teams: {enabled: "false"}`:                "boolean",
		"crds: null":                               "crds",
		"resources: {limit: {memory: 1Gi}}":        "limit",
		"resources: {limits: {memroy: 1Gi}}":       "memroy",
		"tolerations: [{efect: NoSchedule}]":       "efect",
		"image: {tag: 1.10}":                       "string",
		"image: {repository: 'r.example/c:v1'}":    "repository",
		"gate: {url: 'leases.example:2379'}":       "url",
		"gate: {service: {type: ClusterIP}}":       "gate.url",
		"replicas: 2":                              "etcd.endpoints",
		"etcd: {endpoints: ['https://a.example']}": "etcd.secretName",
		"openshift: {enabled: true}":               "openshift.image",
	} {
		if _, err := template(t, source, "hostlease", values); err == nil || !strings.Contains(err.Error(), named) {
			t.Errorf("%s: got %v, want an error that names %s", values, err, named)
		}
	}
}
