image:
  repository: localhost/hostlease-coordinator
  # Empty means the chart's appVersion.
  tag: ""
  # Such as sha256:…. It takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
# Such as [{name: registry}].
imagePullSecrets: []

# More flags for 'hostlease-coordinator run', such as [--lost-host-timeout=10m].
extraArgs: []
resources:
  requests: {cpu: 100m, memory: 256Mi}
nodeSelector: {}
tolerations:
  - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
  - {key: node-role.kubernetes.io/master, effect: NoSchedule}
# Empty prefers the control plane, since the coordinator should not run on a server that it may release.
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# More than one needs etcd.endpoints.
replicas: 1
etcd:
  # An etcd of your own. Empty means the embedded one.
  endpoints: []
  # A Secret with ca.crt, tls.crt and tls.key for it.
  secretName: ""

gate:
  # A stable address of the gate, such as https://leases.example:2379.
  url: ""
  # The Service hostlease-gate.
  service:
    type: NodePort
    # Each release needs its own. With 0, Kubernetes chooses one.
    nodePort: 32379
    annotations: {}
  # The Service hostlease-gate-lb. It must pass TCP through.
  loadBalancer:
    enabled: false
    annotations: {}
    class: ""
    sourceRanges: []

teams:
  # Serve Cluster API in other namespaces. The coordinator may then read Secrets in all of them.
  enabled: true

crds:
  # Install and upgrade the CRDs. Only one release in a cluster can. Helm never deletes them.
  enabled: true

namespace:
  # Own the namespace, if Helm makes it. Only the install reads this. Helm never deletes the namespace.
  enabled: true
  # These go over the labels that enforce the restricted Pod Security Standard.
  labels: {}

openshift:
  # Run OpenShift's Machine controllers for this namespace.
  enabled: false
  # From 'oc adm release info --image-for=machine-api-operator'.
  image: ""

monitoring:
  # These two need the Prometheus Operator.
  podMonitor: {enabled: false}
  alerts: {enabled: false}
  # A ConfigMap for Grafana's sidecar.
  dashboard: {enabled: false}
  # For all three, such as the label by which your Prometheus selects them.
  labels: {}
