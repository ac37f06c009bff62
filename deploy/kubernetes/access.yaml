apiVersion: v1
kind: Namespace
metadata:
  name: gate-runner
  labels:
    # A test pod reads the kernel log and the host's sysfs.
    pod-security.kubernetes.io/enforce: privileged
---
# Starts the test pods. It cannot change a node.
apiVersion: v1
kind: ServiceAccount
metadata: {name: dispatch}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gate-runner-dispatch}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gate-runner-dispatch}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gate-runner-dispatch}
subjects:
  - {kind: ServiceAccount, name: dispatch}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: dispatch}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete, get, list, watch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: dispatch}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: dispatch}
subjects:
  - {kind: ServiceAccount, name: dispatch}
---
# Sets and removes the taint. policy.yaml keeps it to that taint, on its own node.
apiVersion: v1
kind: ServiceAccount
metadata: {name: test-node}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gate-runner-test-node}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gate-runner-test-node}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gate-runner-test-node}
subjects:
  - {kind: ServiceAccount, name: test-node}
