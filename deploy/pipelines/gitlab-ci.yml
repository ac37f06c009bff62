# For a runner that has gate-runner and clush, and can reach the nodes. Set NODES when you start the pipeline.
accept-nodes:
  rules:
    - if: $NODES
  # One rack at a time.
  resource_group: gate-runner
  timeout: 2h
  script:
    - gate-runner fleet run --via clush --nodes "$NODES" --config limits.toml --out gate-report
  artifacts:
    # The report matters most when the job fails.
    when: always
    paths: [gate-report/]
    reports:
      junit: gate-report/junit.xml
