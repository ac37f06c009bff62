apiVersion: batch/v1
kind: CronJob
metadata: {name: admit}
spec:
  schedule: "*/2 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          serviceAccountName: dispatch
          restartPolicy: Never
          securityContext: {runAsNonRoot: true, runAsUser: 65534}
          containers:
            - name: dispatch
              image: gate-runner
              command: [/opt/gate-runner/kubernetes/dispatch, admit]
              env:
                - {name: GATE_IMAGE, value: set by kustomize}
                - {name: GATE_SETTINGS, value: /etc/gate-runner/settings}
              volumeMounts:
                - {name: settings, mountPath: /etc/gate-runner}
          volumes:
            - {name: settings, configMap: {name: gate-runner}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          serviceAccountName: dispatch
          restartPolicy: Never
          securityContext: {runAsNonRoot: true, runAsUser: 65534}
          containers:
            - name: dispatch
              image: gate-runner
              command: [/opt/gate-runner/kubernetes/dispatch, nightly]
              env:
                - {name: GATE_IMAGE, value: set by kustomize}
                - {name: GATE_SETTINGS, value: /etc/gate-runner/settings}
              volumeMounts:
                - {name: settings, mountPath: /etc/gate-runner}
          volumes:
            - {name: settings, configMap: {name: gate-runner}}
