# One node's test. `dispatch` fills in the words between @ signs.
apiVersion: v1
kind: Pod
metadata:
  generateName: test-
  labels: {gate-runner/dispatch: "@MODE@"}
spec:
  serviceAccountName: test-node
  restartPolicy: Never
  activeDeadlineSeconds: @DEADLINE@
  # Not nodeName, which would pass by the scheduler, and only the scheduler knows whether the GPUs are free.
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchFields:
              - {key: metadata.name, operator: In, values: ["@NODE@"]}
  tolerations:
    - {operator: Exists, effect: NoSchedule}
  # So that the processes that NVML lists can be named, and told from the gate's own.
  hostPID: true
  containers:
    - name: test
      image: "@IMAGE@"
      command: [/opt/gate-runner/kubernetes/test-node, "@SUITE@", "@NODE@"]
      env:
        - {name: GATE_SETTINGS, value: /etc/gate-runner/settings}
        - {name: NVIDIA_VISIBLE_DEVICES, value: all}
        - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
      resources:
        limits: {nvidia.com/gpu: "@GPUS@"}
      securityContext: {privileged: true}
      volumeMounts:
        - {name: settings, mountPath: /etc/gate-runner}
        - {name: host, mountPath: /host, readOnly: true}
        - {name: state, mountPath: /var/lib/gate-runner}
  volumes:
    - {name: settings, configMap: {name: gate-runner}}
    - {name: host, hostPath: {path: /}}
    - {name: state, hostPath: {path: /var/lib/gate-runner, type: DirectoryOrCreate}}
