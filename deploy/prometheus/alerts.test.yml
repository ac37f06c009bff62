# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 2m
tests:
  - name: a rejection fires while a later passive run accepts, and ends with its hold
    interval: 1m
    input_series:
      - {series: 'gate_runner_held{instance="a", reason="gate:gpu3 pcie.width"}', values: 1x10 stale}
      - {series: 'gate_runner_held{instance="b"}', values: 0x20}
      - {series: 'gate_runner_verdict{instance="a", suite="passive", verdict="accepted"}', values: 1x20}
    alert_rule_test:
      - alertname: GateNodeRejected
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: a, reason: "gate:gpu3 pcie.width", severity: critical}
            exp_annotations: {summary: "a was rejected: gate:gpu3 pcie.width"}
      - {alertname: GateNodeRejected, eval_time: 14m}

  - name: a result goes stale by its suite's own clock
    interval: 1m
    input_series:
      - {series: 'gate_runner_started_timestamp_seconds{instance="a", suite="passive"}', values: 0x40}
      - {series: 'gate_runner_started_timestamp_seconds{instance="b", suite="passive"}', values: 0+60x3000}
      - {series: 'gate_runner_started_timestamp_seconds{instance="b", suite="standard"}', values: 0x3000}
    alert_rule_test:
      - {alertname: GateResultStale, eval_time: 28m}
      - alertname: GateResultStale
        eval_time: 34m
        exp_alerts:
          - exp_labels: {instance: a, suite: passive, severity: warning}
            exp_annotations: {summary: a has no recent passive result}
      - {alertname: GateResultStale, eval_time: 47h}
      - alertname: GateResultStale
        eval_time: 49h
        exp_alerts:
          - exp_labels: {instance: b, suite: standard, severity: warning}
            exp_annotations: {summary: b has no recent standard result}

  - name: one inconclusive night is quiet and two are not
    interval: 1m
    input_series:
      - {series: 'gate_runner_verdict{instance="a", suite="standard", verdict="inconclusive"}', values: 1x1700}
      - {series: 'gate_runner_verdict{instance="b", suite="standard", verdict="inconclusive"}', values: 1x1440 0x260}
      - {series: 'gate_runner_verdict{instance="c", suite="passive", verdict="inconclusive"}', values: 1x90}
    alert_rule_test:
      - {alertname: GateLoadTestInconclusive, eval_time: 23h}
      - alertname: GateLoadTestInconclusive
        eval_time: 27h
        exp_alerts:
          - exp_labels: {instance: a, suite: standard, verdict: inconclusive, severity: warning}
            exp_annotations: {summary: a has gone two nights without a whole load test}
      - {alertname: GatePassiveInconclusive, eval_time: 30m}
      - alertname: GatePassiveInconclusive
        eval_time: 70m
        exp_alerts:
          - exp_labels: {instance: c, suite: passive, verdict: inconclusive, severity: warning}
            exp_annotations: {summary: c cannot be checked}

  - name: a node that never ran the gate is noticed
    interval: 1m
    input_series:
      - {series: 'up{job="gpu-nodes", instance="a"}', values: 1x40}
      - {series: 'up{job="gpu-nodes", instance="b"}', values: 1x40}
      - {series: 'gate_runner_held{job="gpu-nodes", instance="b"}', values: 0x40}
    alert_rule_test:
      - alertname: GateResultAbsent
        eval_time: 36m
        exp_alerts:
          - exp_labels: {job: gpu-nodes, instance: a, severity: warning}
            exp_annotations: {summary: a publishes no result}
