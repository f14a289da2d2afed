# Run by promtool. Each alert is silent at first, and fires later.
rule_files: [alerts.yaml]
tests:
  - input_series: [{series: 'hostlease_oldest_deletion_seconds', values: 0+60x120}]
    promql_expr_test:
      - {eval_time: 20m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 40m, expr: 'count(ALERTS{alertstate="firing",alertname="HostleaseDeletionStuck"})', exp_samples: [{value: 1}]}
  - input_series: [{series: 'hostlease_hosts{phase="Lost"}', values: 1x120}]
    promql_expr_test:
      - {eval_time: 2m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 10m, expr: 'count(ALERTS{alertstate="firing",alertname="HostleaseHostLost"})', exp_samples: [{value: 1}]}
  - input_series: [{series: 'hostlease_hosts{phase="Quarantined"}', values: 1x120}]
    promql_expr_test:
      - {eval_time: 2m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 10m, expr: 'count(ALERTS{alertstate="firing",alertname="HostleaseHostQuarantined"})', exp_samples: [{value: 1}]}
  - input_series: [{series: 'hostlease_machines_waiting', values: 3x120}]
    promql_expr_test:
      - {eval_time: 10m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 20m, expr: 'count(ALERTS{alertstate="firing",alertname="HostleaseMachineWaiting"})', exp_samples: [{value: 1}]}
  - input_series: [{series: 'hostlease_host_conditions_false{condition="BMCReady",reason="Unauthorized"}', values: 1x120}]
    promql_expr_test:
      - {eval_time: 20m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 40m, expr: 'count(ALERTS{alertstate="firing",alertname="HostleaseBMCFailing"})', exp_samples: [{value: 1}]}
  - input_series: [{series: 'hostlease_certificate_expiry_seconds', values: 1000000x120}]
    promql_expr_test:
      - {eval_time: 30m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 70m, expr: 'count(ALERTS{alertstate="firing",alertname="HostleaseCertificateExpiring"})', exp_samples: [{value: 1}]}
  - input_series: [{series: 'hostlease_etcd_writable', values: 0x120}]
    promql_expr_test:
      - {eval_time: 2m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 10m, expr: 'count(ALERTS{alertstate="firing",alertname="HostleaseEtcdUnavailable"})', exp_samples: [{value: 1}]}
  # A healthy fleet, in which some hosts have no BMC.
  - input_series:
      - {series: 'hostlease_host_conditions_false{condition="BMCReady",reason="NoBMC"}', values: 5x120}
      - {series: 'hostlease_hosts{phase="Provisioned"}', values: 5x120}
      - {series: hostlease_certificate_expiry_seconds, values: 20000000x120}
      - {series: hostlease_etcd_writable, values: 1x120}
    promql_expr_test:
      - {eval_time: 100m, expr: ALERTS, exp_samples: []}
