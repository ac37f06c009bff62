apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gate-runner
resources: [access.yaml, policy.yaml, schedule.yaml]

# The image that you built from the Dockerfile here.
images:
  - {name: gate-runner, newName: registry.example/gate-runner, newTag: 0.1.0}

configMapGenerator:
  - name: gate-runner
    files: [limits.toml, settings]
# The test pods name it too, and they are made later.
generatorOptions:
  disableNameSuffixHash: true

replacements:
  - source: {kind: CronJob, name: admit, fieldPath: spec.jobTemplate.spec.template.spec.containers.0.image}
    targets:
      - select: {kind: CronJob}
        fieldPaths: ["spec.jobTemplate.spec.template.spec.containers.0.env.[name=GATE_IMAGE].value"]
