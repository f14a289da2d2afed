package lab

import (
	"net/http"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Gauge scrapes one of the coordinator's gauges that has no labels.
func (c *Coordinator) Gauge(name string) float64 {
	l := c.lab
	l.t.Helper()
	request, err := http.NewRequestWithContext(l.t.Context(), http.MethodGet, c.URL+"/metrics", nil)
	l.Must(err)
	response, err := http.DefaultClient.Do(request)
	l.Must(err)
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	l.Must(err)
	if len(families[name].GetMetric()) != 1 {
		l.t.Fatalf("the coordinator has no single metric %s", name)
	}
	return families[name].GetMetric()[0].GetGauge().GetValue()
}
