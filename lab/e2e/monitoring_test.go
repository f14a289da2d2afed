package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheusv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/lab"
	"github.com/hostlease/hostlease/lab/internal/process"
	"github.com/hostlease/hostlease/lab/internal/testneed"
)

const monitoringDir = "../../packaging/monitoring"

func fromPrometheusPackage(t *testing.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	testneed.Met(t, "the package prometheus", err)
	return path
}

func TestAlerts(t *testing.T) {
	t.Parallel()
	test := exec.CommandContext(t.Context(), fromPrometheusPackage(t, "promtool"), "test", "rules", filepath.Join(monitoringDir, "alerts_test.yaml"))
	if out, err := test.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, out)
	}
}

// shippedQueries are the dashboard's, and the metrics that the alerts name.
func shippedQueries(l *lab.Lab) []string {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	text, err := os.ReadFile(filepath.Join(monitoringDir, "dashboard.json"))
	l.Must(err)
	l.Must(json.Unmarshal(text, &dashboard))
	text, err = os.ReadFile(filepath.Join(monitoringDir, "alerts.yaml"))
	l.Must(err)
	queries := regexp.MustCompile(`hostlease_\w+`).FindAllString(string(text), -1)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	return queries
}

// startPrometheus scrapes the coordinator. The function that it returns waits until a query finds something.
func startPrometheus(t *testing.T, l *lab.Lab, path string) (waitFor func(query string)) {
	config := filepath.Join(l.Dir, "prometheus.yaml")
	l.Must(os.WriteFile(config, fmt.Appendf(nil,
		"scrape_configs: [{job_name: coordinator, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]",
		strings.TrimPrefix(l.Coordinator.URL, "http://")), 0o644))
	address, err := process.FreeAddress()
	l.Must(err)
	server, err := process.Start(process.Spec{Name: "prometheus", Dir: l.Dir, Path: path, Args: []string{
		"--config.file=" + config, "--storage.tsdb.path=" + filepath.Join(l.Dir, "tsdb"), "--web.listen-address=" + address,
	}})
	l.Must(err)
	l.Must(server.WaitReady("http://" + address + "/-/ready"))
	connection, err := api.NewClient(api.Config{Address: "http://" + address})
	l.Must(err)
	return func(query string) {
		t.Helper()
		// Prometheus offers no event for a scrape.
		err := wait.PollUntilContextTimeout(t.Context(), 250*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			result, _, _, err := prometheusv1.NewAPI(connection).Query(ctx, query, time.Time{})
			samples, _ := result.(model.Vector)
			return len(samples) > 0, err
		})
		if err != nil {
			t.Fatalf("%s finds nothing: %v", query, err)
		}
	}
}

func TestEveryShippedQueryFindsData(t *testing.T) {
	path := fromPrometheusPackage(t, "prometheus")
	l, _, _ := oneRunning(t)
	waitFor := startPrometheus(t, l, path)
	queries := shippedQueries(l)
	if len(queries) < 10 {
		t.Fatalf("found only the queries %q", queries)
	}
	for _, query := range queries {
		waitFor(query)
	}
}

func TestMetricsOfABootstrap(t *testing.T) {
	path := fromPrometheusPackage(t, "prometheus")
	l := lab.Start(t)
	waitFor := startPrometheus(t, l, path)
	h := l.AddHost("h")
	resume := h.Stall(lab.ProvisionHook)
	h.Break(lab.Bootstrap, "no route to the API server")
	l.CreateMachine("m")
	waitFor("hostlease_longest_provisioning_seconds > 1 < 600")

	resume()
	waitFor(`hostlease_host_conditions_false{condition="Provisioned",reason="ProvisioningFailed"} == 1`)
	waitFor("hostlease_longest_provisioning_seconds == 0")
	waitFor(`hostlease_bootstrap_failures_total == 1 and on() hostlease_hosts{phase="Failed"} == 1`)
}

func TestMetricOfAnAbsentAgent(t *testing.T) {
	path := fromPrometheusPackage(t, "prometheus")
	l := lab.Start(t, lab.LostHostTimeout(shortLostClock))
	waitFor := startPrometheus(t, l, path)
	const absence = "hostlease_longest_agent_absence_seconds"
	l.NewHost("never-installed").Enroll()
	h := l.AddHost("h")
	waitFor(`hostlease_host_conditions_false{condition="AgentConnected"} == 1 and on() ` + absence + " == 0")

	h.Agent.Stop()
	waitFor(absence + " > 1 < 600")
	lab.Edit(l, h.Name, func(host *v1alpha1.Host) { host.Spec.Cordoned = true })
	waitFor(absence + " == 0")
	lab.Edit(l, h.Name, func(host *v1alpha1.Host) { host.Spec.Cordoned = false })
	waitFor(absence + " > 1")
	h.Agent.Start()
	waitFor(absence + " == 0")
}

func TestAgentVersionsMakeFewSeries(t *testing.T) {
	path := fromPrometheusPackage(t, "prometheus")
	l := lab.Start(t)
	waitFor := startPrometheus(t, l, path)
	// A Host without an agent keeps the version in its status.
	reported := func(name, version string) {
		host := &v1alpha1.Host{ObjectMeta: l.Meta(name + "-" + l.Namespace)}
		l.Create(host)
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"agentVersion":%q}}`, version))
		l.Wait("the first status", func() bool { return lab.Get[v1alpha1.Host](l, host.Name).Status.Phase != "" })
		l.Must(l.Cluster.Client.Status().Patch(t.Context(), host, patch))
	}
	own := fmt.Sprintf("hostlease_agents_by_version{version=%q} == 1", l.AddHost("h").Object().Status.AgentVersion)
	waitFor(own)
	reported("long", strings.Repeat("1", 65))
	reported("odd", "v1 \"and more\"")
	waitFor(`hostlease_agents_by_version{version="other"} == 2`)

	for i := range 35 {
		reported(fmt.Sprint("h", i), fmt.Sprint("v1.0.", i))
	}
	waitFor("sum(hostlease_agents_by_version) == 38 and count(hostlease_agents_by_version) == 33")
	waitFor(own)

	// A version that has gone frees no label.
	l.Delete(&v1alpha1.Host{ObjectMeta: l.Meta("h0-" + l.Namespace)})
	reported("late", "v2.0.0")
	reported("later", "v2.0.0")
	waitFor(`sum(hostlease_agents_by_version) == 39 unless on() hostlease_agents_by_version{version="v2.0.0"}`)
}
