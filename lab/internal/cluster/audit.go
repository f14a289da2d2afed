package cluster

import (
	"context"
	"os"
	"path/filepath"

	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// auditPolicy keeps the writes that make and end bindings, each with the object
// as it was stored. A write is also logged on arrival, since an API server that
// is killed may have stored it and said no more.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitManagedFields: true
rules:
- level: RequestResponse
  verbs: [create, update, patch, delete]
  resources:
  - {group: hostlease.io, resources: [hosts, hosts/status]}
  - {group: machine.openshift.io, resources: [machines]}
  - {group: cluster.x-k8s.io, resources: [machines]}
  - {group: infrastructure.cluster.x-k8s.io, resources: [hostleasemachines]}
  - {group: "", resources: [nodes]}
`

// StartAudited is Start for a cluster that keeps an AuditLog.
func StartAudited(ctx context.Context, apis ...MachineAPI) (*Cluster, error) {
	return (&Cluster{apis: apis, audited: true}).startFirst(ctx)
}

// AuditLog is the file in which the API server notes the writes to Hosts, Machines and Nodes.
func (c *Cluster) AuditLog() string { return filepath.Join(c.Dir, "audit.jsonl") }

func (c *Cluster) audit(apiServer *envtest.APIServer) error {
	if !c.audited {
		return nil
	}
	policy := filepath.Join(c.Dir, "audit-policy.yaml")
	apiServer.Configure().Set("audit-policy-file", policy).Set("audit-log-path", c.AuditLog()).
		Set("audit-log-maxsize", "1000000") // megabytes: it must stay one file
	return os.WriteFile(policy, []byte(auditPolicy), 0o644)
}
