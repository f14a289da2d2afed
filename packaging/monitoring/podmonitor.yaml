# Has the Prometheus Operator scrape the coordinator.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: hostlease-coordinator, namespace: hostlease}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: hostlease-coordinator}
  podMetricsEndpoints: [{port: metrics}]
