# The coordinator. Deleting all of this deletes no Host and touches no server.
apiVersion: v1
kind: ServiceAccount
metadata: {name: hostlease-coordinator, namespace: hostlease}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: hostlease-coordinator, namespace: hostlease}
rules:
  # It creates those of servers that join by token.
  - apiGroups: [hostlease.io]
    resources: [hosts]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [hostlease.io]
    resources: [hosts/status]
    verbs: [patch]
  - apiGroups: [hostlease.io]
    resources: [hostgrants]
    verbs: [list, watch]
  - apiGroups: [hostlease.io]
    resources: [hostgrants/status]
    verbs: [patch]
  - apiGroups: [machine.openshift.io]
    resources: [machines, machinesets, machinehealthchecks]
    verbs: [get, list, watch, patch]
  - apiGroups: [machine.openshift.io]
    resources: [machines/status]
    verbs: [patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [get, list, watch, patch]
  # For a maintenance to take back a deletion that a health check has asked for.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines/status]
    verbs: [patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedrainrules]
    verbs: [list]
  # To tell whether a restored Machine's owners are there.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinesets, machinedeployments, machinepools]
    verbs: [get]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [hostleasemachines, hostleaseremediations]
    verbs: [get, list, watch, patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [hostleaseclusters, hostleasemachinetemplates]
    verbs: [list, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [hostleasemachines/status, hostleaseclusters/status, hostleasemachinetemplates/status, hostleaseremediations/status]
    verbs: [patch]
  # Bootstrap data, kubeconfigs and join tokens; and the CA, with a copy that is named after its key.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch]
  # To find the gate's addresses.
  - apiGroups: [""]
    resources: [services]
    resourceNames: [hostlease-gate, hostlease-gate-lb]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: hostlease-coordinator, namespace: hostlease}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hostlease-coordinator}
subjects: [{kind: ServiceAccount, name: hostlease-coordinator, namespace: hostlease}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: hostlease-coordinator}
rules:
  # To drain, taint and remove the Nodes of OpenShift Machines.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get]
  # A kubelet's heartbeat.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get]
  # To tell an uninstall from a deletion.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  - apiGroups: [config.openshift.io]
    resources: [infrastructures]
    resourceNames: [cluster]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: hostlease-coordinator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostlease-coordinator}
subjects: [{kind: ServiceAccount, name: hostlease-coordinator, namespace: hostlease}]
---
# To serve Cluster API in other namespaces. Without this binding, the coordinator serves its own alone.
# In a copy for a second coordinator, leave this role and its binding out, or rename both:
# under the same name, the copy would take the teams away from the first.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: hostlease-coordinator-teams}
rules:
  # A namespace that has Hosts has a coordinator of its own.
  - apiGroups: [hostlease.io]
    resources: [hosts]
    verbs: [list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [get, list, watch, patch]
  # For a maintenance to take back a deletion that a health check has asked for.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines/status]
    verbs: [patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedrainrules]
    verbs: [list]
  # To tell whether a restored Machine's owners are there.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinesets, machinedeployments, machinepools]
    verbs: [get]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: ["*"]
    verbs: [get]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [hostleasemachines, hostleaseremediations]
    verbs: [get, list, watch, patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [hostleaseclusters, hostleasemachinetemplates]
    verbs: [list, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [hostleasemachines/status, hostleaseclusters/status, hostleasemachinetemplates/status, hostleaseremediations/status]
    verbs: [patch]
  # It watches their names, reads only bootstrap data and kubeconfigs, and keeps hosts' logs.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: hostlease-coordinator-teams}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostlease-coordinator-teams}
subjects: [{kind: ServiceAccount, name: hostlease-coordinator, namespace: hostlease}]
---
# medik8s's Node Health Check operator takes this into its own role. Without that operator it grants nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: hostlease-node-health-check
  labels: {rbac.ext-remediation/aggregate-to-ext-remediation: "true"}
rules:
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [hostleaseremediationtemplates]
    verbs: [get, list, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [hostleaseremediations]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hostlease-coordinator
  namespace: hostlease
  labels: {app.kubernetes.io/name: hostlease-coordinator}
spec:
  # Each replica would have an etcd of its own. For more, see --etcd-endpoints.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: hostlease-coordinator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hostlease-coordinator}
    spec:
      serviceAccountName: hostlease-coordinator
      # It should not run on a server that it may release.
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
        - {key: node-role.kubernetes.io/master, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: manager
          image: localhost/hostlease-coordinator:dev
          imagePullPolicy: IfNotPresent
          args: [run, --data-dir=/data, --gate-service=hostlease-gate, --gate-service=hostlease-gate-lb, --advertise-url=$(GATE_URL)]
          env:
            # GATE_URL may refer to it.
            - name: NODE_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
            # An optional stable address: see the install page. With no value here, applying this file keeps yours.
            - name: GATE_URL
          ports:
            - {name: gate, containerPort: 2379}
            - {name: metrics, containerPort: 9743}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: hostlease-gate
  namespace: hostlease
  labels: {app.kubernetes.io/name: hostlease-coordinator}
spec:
  type: NodePort
  # A coordinator that cannot watch some kind must still hear its agents.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: hostlease-coordinator}
  ports: [{name: gate, port: 2379, targetPort: gate, nodePort: 32379}]
