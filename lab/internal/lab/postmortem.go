package lab

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
	"github.com/hostlease/hostlease/lab/internal/process"
)

const (
	logLinesShown = 25
	// objectSummary prints, for kubectl, each object's state and conditions.
	objectSummary = `{range .items[*]}{.kind} {.metadata.namespace}/{.metadata.name} {.status.phase} {.spec.binding} ` +
		`{.metadata.finalizers} {.metadata.deletionTimestamp}{"\n"}` +
		`{range .status.conditions[*]}{"    "}{.type}={.status} {.reason} {.message}{"\n"}{end}{end}`
)

// postMortem describes a lab whose test has failed.
func (l *Lab) postMortem(logs []process.Log) string {
	l.t.Helper()
	var report strings.Builder
	fmt.Fprintln(&report, "the lab as it ended:")
	kinds, scope := append(l.api.kinds(), &v1alpha1.Host{}), "--all-namespaces="+strconv.FormatBool(l.settings.serveTeams)
	if l.settings.serveTeams {
		kinds = append(kinds, &v1alpha1.HostGrant{})
	}
	for _, kind := range kinds {
		if gvk, err := l.Cluster.Client.GroupVersionKindFor(kind); err == nil {
			report.WriteString(l.Kubectl("get", gvk.Kind+"."+gvk.Group, scope, "--output=jsonpath="+objectSummary).Stdout)
		}
	}
	nodes := []string{"get", "nodes", "--ignore-not-found", "--no-headers"}
	for _, h := range l.Hosts() {
		fmt.Fprintf(&report, "ran on %s: %v\n", h.Name, h.Ledger())
		nodes = append(nodes, h.Name)
	}
	report.WriteString(l.Kubectl(nodes...).Stdout)
	report.WriteString(l.Kubectl("events", scope).Stdout)
	for _, log := range logs {
		fmt.Fprintln(&report, log.Tail(logLinesShown))
	}
	return report.String()
}
