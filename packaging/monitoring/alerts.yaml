# Prometheus rules. Under the Prometheus Operator, this is a PrometheusRule's spec.
groups:
  - name: hostlease
    rules:
      - alert: HostleaseDeletionStuck
        expr: max by (namespace) (hostlease_oldest_deletion_seconds) > 1800
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: A Machine or a Host has been deleting for over 30 minutes.
          description: Its condition Released names the wait, and the command that ends it.
      - alert: HostleaseHostLost
        expr: max by (namespace) (hostlease_hosts{phase="Lost"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A host was given up without being fenced or cleaned.
          description: Bring it back and it cleans itself, or make sure that it is off and run 'hostlease-coordinator host retire --force'.
      - alert: HostleaseHostQuarantined
        expr: max by (namespace) (hostlease_hosts{phase="Quarantined"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A host is quarantined, or held back because it keeps failing Machines.
          description: Its condition Available has the cause. Mend that, and run 'hostlease-coordinator host clean'.
      - alert: HostleaseHostPending
        expr: max by (namespace) (hostlease_hosts{phase="Pending"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A host's key waits for approval.
          description: Check status.pendingKeys on the Host, and run 'hostlease-coordinator host approve'.
      - alert: HostleaseForeignCA
        expr: max by (namespace) (hostlease_host_conditions_false{condition="AgentConnected",reason="ForeignCA"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A host was enrolled under another CA than the coordinator's.
          description: The Host's condition AgentConnected has the remedy.
      - alert: HostleaseMachineWaiting
        expr: max by (namespace) (hostlease_machines_waiting) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No host fits a Machine.
          description: Its condition Provisioned counts the Hosts by the reason why not.
      - alert: HostleaseBMCFailing
        expr: max by (namespace) (hostlease_host_conditions_false{condition="BMCReady",reason!="NoBMC"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: An agent cannot use its BMC.
          description: The Host's condition BMCReady has the cause and the remedy.
      - alert: HostleaseFencerFailing
        expr: max by (namespace) (hostlease_host_conditions_false{condition="Fenceable",reason!="NoFencer"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: No fencer can use a host's BMC.
          description: The Host's condition Fenceable has the cause and the remedy.
      - alert: HostleaseRemediationGaveUp
        expr: max by (namespace) (hostlease_host_conditions_false{condition="Remediated",reason="GaveUp"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Power cycles did not bring a Node back.
          description: The Host's condition Remediated has the cause. Mend the server, or delete its Machine.
      - alert: HostleaseCertificateExpiring
        expr: max by (namespace) (hostlease_certificate_expiry_seconds) < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A host's certificate ends within 14 days, and has not been renewed.
          description: See status.certificateExpires on the Hosts. Bring that host up, or enrol it again.
      - alert: HostleaseEtcdUnavailable
        expr: max by (namespace) (hostlease_etcd_writable) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The coordinator cannot write to etcd.
          description: No Machine is bound or released until it can. An empty etcd will do.
      # A coordinator that is gone has no series, so its namespace is known from the last week's.
      - alert: HostleaseCoordinatorDown
        expr: >-
          max by (namespace) (last_over_time(hostlease_leader[7d])) unless max by (namespace) (hostlease_leader) == 1
          or absent_over_time(hostlease_leader[7d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No coordinator leads, or Prometheus cannot scrape it.
          description: No Machine is bound or released until one does. Look at the Pod of the Deployment hostlease-coordinator, and at its log.
      # The wait lets a host boot that was off for long.
      - alert: HostleaseAgentAway
        expr: max by (namespace) (hostlease_longest_agent_absence_seconds) > 600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: An agent has been away for over 20 minutes.
          description: Find its Host with 'kubectl get hosts', and read the condition AgentConnected. If many are away, check the way to the gate.
      # The counter sees a Machine that is replaced between two scrapes, and the gauge one that stays.
      - alert: HostleaseBootstrapFailed
        expr: >-
          max by (namespace) (increase(hostlease_bootstrap_failures_total[15m])) > 0
          or max by (namespace) (max_over_time(hostlease_host_conditions_false{condition="Provisioned",reason="ProvisioningFailed"}[15m])) > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: A host's bootstrap has failed in the last 15 minutes.
          description: The Host's Events have the cause, and 'hostlease-coordinator host logs' has the output. Mend that, and delete the Machine.
      - alert: HostleaseBootstrapHung
        expr: max by (namespace) (hostlease_longest_provisioning_seconds) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A host has been provisioning for over 35 minutes.
          description: Find the Host in phase Provisioning, and read its condition Provisioned. Deleting its Machine cancels the work.
