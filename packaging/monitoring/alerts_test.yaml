# Run by promtool. Each alert is silent at first, and fires later.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series: [{series: 'hostlease_oldest_deletion_seconds', values: 0+60x120}]
    alert_rule_test:
      - {eval_time: 20m, alertname: HostleaseDeletionStuck}
      - eval_time: 40m
        alertname: HostleaseDeletionStuck
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A Machine or a Host has been deleting for over 30 minutes.
              description: Its condition Released names the wait, and the command that ends it.
  - interval: 1m
    input_series: [{series: 'hostlease_hosts{phase="Lost"}', values: 1x120}]
    alert_rule_test:
      - {eval_time: 2m, alertname: HostleaseHostLost}
      - eval_time: 10m
        alertname: HostleaseHostLost
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A host was given up without being fenced or cleaned.
              description: Bring it back and it cleans itself, or make sure that it is off and run 'hostlease-coordinator host retire --force'.
  - interval: 1m
    input_series: [{series: 'hostlease_hosts{phase="Quarantined"}', values: 1x120}]
    alert_rule_test:
      - {eval_time: 2m, alertname: HostleaseHostQuarantined}
      - eval_time: 10m
        alertname: HostleaseHostQuarantined
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A host is quarantined, or held back because it keeps failing Machines.
              description: Its condition Available has the cause. Mend that, and run 'hostlease-coordinator host clean'.
  - interval: 1m
    input_series: [{series: 'hostlease_machines_waiting', values: 3x120}]
    alert_rule_test:
      - {eval_time: 10m, alertname: HostleaseMachineWaiting}
      - eval_time: 20m
        alertname: HostleaseMachineWaiting
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No host fits a Machine.
              description: Its condition Provisioned counts the Hosts by the reason why not.
  - interval: 1m
    input_series: [{series: 'hostlease_host_conditions_false{condition="BMCReady",reason="Unauthorized"}', values: 1x120}]
    alert_rule_test:
      - {eval_time: 20m, alertname: HostleaseBMCFailing}
      - eval_time: 40m
        alertname: HostleaseBMCFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An agent cannot use its BMC.
              description: The Host's condition BMCReady has the cause and the remedy.
  - interval: 1m
    input_series: [{series: 'hostlease_certificate_expiry_seconds', values: 1000000x120}]
    alert_rule_test:
      - {eval_time: 30m, alertname: HostleaseCertificateExpiring}
      - eval_time: 70m
        alertname: HostleaseCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A host's certificate ends within 14 days, and has not been renewed.
              description: See status.certificateExpires on the Hosts. Bring that host up, or enrol it again.
  - interval: 1m
    input_series: [{series: 'hostlease_etcd_writable', values: 0x120}]
    alert_rule_test:
      - {eval_time: 2m, alertname: HostleaseEtcdUnavailable}
      - eval_time: 10m
        alertname: HostleaseEtcdUnavailable
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The coordinator cannot write to etcd.
              description: No Machine is bound or released until it can. An empty etcd will do.
  # A healthy fleet, in which some hosts have no BMC.
  - interval: 1m
    input_series:
      - {series: 'hostlease_host_conditions_false{condition="BMCReady",reason="NoBMC"}', values: 5x120}
      - {series: 'hostlease_hosts{phase="Provisioned"}', values: 5x120}
      - {series: hostlease_certificate_expiry_seconds, values: 20000000x120}
      - {series: hostlease_etcd_writable, values: 1x120}
    alert_rule_test:
      - {eval_time: 100m, alertname: HostleaseDeletionStuck}
      - {eval_time: 100m, alertname: HostleaseHostLost}
      - {eval_time: 100m, alertname: HostleaseHostQuarantined}
      - {eval_time: 100m, alertname: HostleaseMachineWaiting}
      - {eval_time: 100m, alertname: HostleaseBMCFailing}
      - {eval_time: 100m, alertname: HostleaseCertificateExpiring}
      - {eval_time: 100m, alertname: HostleaseEtcdUnavailable}
  - interval: 1m
    input_series:
      - {series: 'hostlease_host_conditions_false{condition="Fenceable",reason="NoFencer"}', values: 1x120}
      - {series: 'hostlease_host_conditions_false{condition="Fenceable",reason="Unauthorized"}', values: 0x40 1x80}
      - {series: 'hostlease_host_conditions_false{condition="Remediated",reason="WaitingForNode"}', values: 1x120}
      - {series: 'hostlease_host_conditions_false{condition="Remediated",reason="GaveUp"}', values: 0x40 1x80}
    alert_rule_test:
      - {eval_time: 40m, alertname: HostleaseFencerFailing}
      - {eval_time: 40m, alertname: HostleaseRemediationGaveUp}
      - eval_time: 80m
        alertname: HostleaseFencerFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No fencer can use a host's BMC.
              description: The Host's condition Fenceable has the cause and the remedy.
      - eval_time: 80m
        alertname: HostleaseRemediationGaveUp
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Power cycles did not bring a Node back.
              description: The Host's condition Remediated has the cause. Mend the server, or delete its Machine.
  - interval: 1m
    input_series:
      - {series: 'hostlease_hosts{phase="Pending"}', values: 0x40 1x80}
      - {series: 'hostlease_host_conditions_false{condition="AgentConnected",reason="Disconnected"}', values: 1x120}
      - {series: 'hostlease_host_conditions_false{condition="AgentConnected",reason="ForeignCA"}', values: 0x40 1x80}
    alert_rule_test:
      - {eval_time: 40m, alertname: HostleaseHostPending}
      - {eval_time: 40m, alertname: HostleaseForeignCA}
      - eval_time: 80m
        alertname: HostleaseHostPending
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A host's key waits for approval.
              description: Check status.pendingKeys on the Host, and run 'hostlease-coordinator host approve'.
      - eval_time: 80m
        alertname: HostleaseForeignCA
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A host was enrolled under another CA than the coordinator's.
              description: The Host's condition AgentConnected has the remedy.
  # One of two coordinators goes, and comes back in another Pod.
  - interval: 1m
    input_series:
      - {series: 'hostlease_leader{namespace="east",pod="a"}', values: 1x10 stale}
      - {series: 'hostlease_leader{namespace="east",pod="b"}', values: _x100 1x20}
      - {series: 'hostlease_leader{namespace="west",pod="a"}', values: 1x120}
    alert_rule_test:
      - {eval_time: 13m, alertname: HostleaseCoordinatorDown}
      - eval_time: 20m
        alertname: HostleaseCoordinatorDown
        exp_alerts:
          - exp_labels: {severity: critical, namespace: east}
            exp_annotations: &down
              summary: No coordinator leads, or Prometheus cannot scrape it.
              description: No Machine is bound or released until one does. Look at the Pod of the Deployment hostlease-coordinator, and at its log.
      - eval_time: 90m
        alertname: HostleaseCoordinatorDown
        exp_alerts:
          - exp_labels: {severity: critical, namespace: east}
            exp_annotations: *down
      - {eval_time: 102m, alertname: HostleaseCoordinatorDown}
  # A standby takes over in east, and none does in west.
  - interval: 1m
    input_series:
      - {series: 'hostlease_leader{namespace="east",pod="a"}', values: 1x10 stale}
      - {series: 'hostlease_leader{namespace="east",pod="b"}', values: 0x12 1x100}
      - {series: 'hostlease_leader{namespace="west",pod="a"}', values: 1x10 0x100}
    alert_rule_test:
      - {eval_time: 14m, alertname: HostleaseCoordinatorDown}
      - eval_time: 20m
        alertname: HostleaseCoordinatorDown
        exp_alerts:
          - exp_labels: {severity: critical, namespace: west}
            exp_annotations: *down
  # No coordinator was ever scraped.
  - interval: 1m
    input_series: []
    alert_rule_test:
      - {eval_time: 2m, alertname: HostleaseCoordinatorDown}
      - eval_time: 10m
        alertname: HostleaseCoordinatorDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: *down
  # An agent stays away in east. In west, a host that was off for a day takes 8 minutes to boot.
  - interval: 1m
    input_series:
      - {series: 'hostlease_longest_agent_absence_seconds{namespace="east"}', values: 0+60x120}
      - {series: 'hostlease_longest_agent_absence_seconds{namespace="west"}', values: 0x17 86400+60x7 0x90}
    alert_rule_test:
      - {eval_time: 19m, alertname: HostleaseAgentAway}
      - eval_time: 25m
        alertname: HostleaseAgentAway
        exp_alerts:
          - exp_labels: {severity: warning, namespace: east}
            exp_annotations:
              summary: An agent has been away for over 20 minutes.
              description: Find its Host with 'kubectl get hosts', and read the condition AgentConnected. If many are away, check the way to the gate.
  # A failed Machine is replaced after one scrape.
  - interval: 1m
    input_series:
      - {series: 'hostlease_host_conditions_false{condition="Provisioned",reason="Provisioning"}', values: 1x120}
      - {series: 'hostlease_host_conditions_false{condition="Provisioned",reason="ProvisioningFailed"}', values: _x10 1 stale}
    alert_rule_test:
      - {eval_time: 9m, alertname: HostleaseBootstrapFailed}
      - eval_time: 20m
        alertname: HostleaseBootstrapFailed
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: &failed
              summary: A host's bootstrap has failed in the last 15 minutes.
              description: The Host's Events have the cause, and 'hostlease-coordinator host logs' has the output. Mend that, and delete the Machine.
      - {eval_time: 30m, alertname: HostleaseBootstrapFailed}
  # In east a failed Machine is replaced between two scrapes. In west a coordinator restarts.
  - interval: 1m
    input_series:
      - {series: 'hostlease_bootstrap_failures_total{namespace="east"}', values: 0x10 1x100}
      - {series: 'hostlease_bootstrap_failures_total{namespace="west"}', values: 4x10 0x100}
    alert_rule_test:
      - {eval_time: 9m, alertname: HostleaseBootstrapFailed}
      - eval_time: 20m
        alertname: HostleaseBootstrapFailed
        exp_alerts:
          - exp_labels: {severity: warning, namespace: east}
            exp_annotations: *failed
      - {eval_time: 30m, alertname: HostleaseBootstrapFailed}
  # A bootstrap hangs in east. In west, one slow bootstrap follows another.
  - interval: 1m
    input_series:
      - {series: 'hostlease_longest_provisioning_seconds{namespace="east"}', values: 0+60x120}
      - {series: 'hostlease_longest_provisioning_seconds{namespace="west"}', values: 0+60x25 0+60x25}
    alert_rule_test:
      - {eval_time: 34m, alertname: HostleaseBootstrapHung}
      - eval_time: 45m
        alertname: HostleaseBootstrapHung
        exp_alerts:
          - exp_labels: {severity: warning, namespace: east}
            exp_annotations:
              summary: A host has been provisioning for over 35 minutes.
              description: Find the Host in phase Provisioning, and read its condition Provisioned. Deleting its Machine cancels the work.
