# RBAC can only grant every field of every node. This narrows the test pods' right.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: gate-runner}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE]}
  matchConditions:
    - name: from-a-test-pod
      expression: request.userInfo.username == 'system:serviceaccount:gate-runner:test-node'
  validations:
    - message: a test pod may change only its own node
      expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.metadata.name]
    - message: a test pod may change only the taint and the annotation gate-runner/hold
      expression: >-
        [[object, oldObject], [oldObject, object]].all(pair,
          pair[0].spec.?taints.orValue([]).all(taint,
            taint.key == 'gate-runner/hold' || taint in pair[1].spec.?taints.orValue([])) &&
          pair[0].metadata.?annotations.orValue({}).all(key,
            key == 'gate-runner/hold' || pair[0].metadata.annotations[?key] == pair[1].metadata.?annotations[?key])) &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.spec.?unschedulable == oldObject.spec.?unschedulable
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: gate-runner}
spec:
  policyName: gate-runner
  validationActions: [Deny]
