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
	"k8s.io/apimachinery/pkg/util/wait"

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

func TestEveryShippedQueryFindsData(t *testing.T) {
	path := fromPrometheusPackage(t, "prometheus")
	l, _, _ := oneRunning(t)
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
	client, err := api.NewClient(api.Config{Address: "http://" + address})
	l.Must(err)

	queries := shippedQueries(l)
	if len(queries) < 10 {
		t.Fatalf("found only the queries %q", queries)
	}
	for _, query := range queries {
		// Prometheus offers no event for a scrape.
		err := wait.PollUntilContextTimeout(t.Context(), 250*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			result, _, _, err := prometheusv1.NewAPI(client).Query(ctx, query, time.Time{})
			samples, _ := result.(model.Vector)
			return len(samples) > 0, err
		})
		if err != nil {
			t.Fatalf("%s finds nothing: %v", query, err)
		}
	}
}
