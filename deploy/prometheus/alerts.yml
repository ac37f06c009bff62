groups:
  - name: gate-runner
    rules:
      - alert: GateNodeRejected
        expr: gate_runner_held == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} was rejected: {{ $labels.reason }}"

      - alert: GatePassiveInconclusive
        expr: gate_runner_verdict{suite="passive", verdict="inconclusive"} == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot be checked"

      # One busy night is normal. Two mean that the node is going untested.
      - alert: GateLoadTestInconclusive
        expr: gate_runner_verdict{suite="standard", verdict="inconclusive"} == 1
        for: 26h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has gone two nights without a whole load test"

      # A textfile is served for ever, so a timer that has stopped looks like a healthy node.
      - alert: GateResultStale
        expr: >-
          time() - gate_runner_started_timestamp_seconds{suite="passive"} > 30 * 60
          or time() - gate_runner_started_timestamp_seconds{suite="standard"} > 48 * 3600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has no recent {{ $labels.suite }} result"

      # Change the selector to that of your GPU nodes' exporters.
      - alert: GateResultAbsent
        expr: up{job="gpu-nodes"} == 1 unless on (instance) gate_runner_held
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} publishes no result"
