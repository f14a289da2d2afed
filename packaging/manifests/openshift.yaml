# OpenShift runs its Machine controllers for openshift-machine-api alone, and on
# some platforms not at all. This runs the cluster's own for our namespace.
# Replace MACHINE_API_IMAGE as the install page says, and again after an upgrade.
apiVersion: v1
kind: ServiceAccount
metadata: {name: machine-api-controllers, namespace: hostlease}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: machine-api-controllers, namespace: hostlease}
rules:
  - apiGroups: [machine.openshift.io]
    resources:
      [machines, machines/status, machinesets, machinesets/status, machinesets/finalizers, machinehealthchecks, machinehealthchecks/status]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [hostleaseremediationtemplates]
    verbs: [get, list, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [hostleaseremediations]
    verbs: [get, list, watch, create, delete]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: machine-api-controllers, namespace: hostlease}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machine-api-controllers}
subjects: [{kind: ServiceAccount, name: machine-api-controllers, namespace: hostlease}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: hostlease-machine-api-controllers}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [config.openshift.io]
    resources: [infrastructures, dnses, featuregates, clusterversions, apiservers]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: hostlease-machine-api-controllers}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostlease-machine-api-controllers}
subjects: [{kind: ServiceAccount, name: machine-api-controllers, namespace: hostlease}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: machine-api-controllers, namespace: hostlease}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: machine-api-controllers}
  template:
    metadata:
      labels: {app.kubernetes.io/name: machine-api-controllers}
    spec:
      serviceAccountName: machine-api-controllers
      tolerations: [{key: node-role.kubernetes.io/master, effect: NoSchedule}]
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: machineset
          image: MACHINE_API_IMAGE
          command: [/machineset-controller]
          args: [--namespace=hostlease, --leader-elect=false, --webhook-enabled=false, --metrics-bind-address=0, "--health-addr=:9441"]
          resources:
            requests: {cpu: 10m, memory: 30Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
        - name: nodelink
          image: MACHINE_API_IMAGE
          command: [/nodelink-controller]
          args: [--namespace=hostlease, --leader-elect=false]
          resources:
            requests: {cpu: 10m, memory: 30Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
        - name: healthcheck
          image: MACHINE_API_IMAGE
          command: [/machine-healthcheck]
          args: [--namespace=hostlease, --leader-elect=false, --metrics-bind-address=0, "--health-addr=:9442"]
          resources:
            requests: {cpu: 10m, memory: 30Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
