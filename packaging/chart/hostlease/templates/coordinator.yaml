{{- $objects := include "hostlease.read" (list . "files/manifests/coordinator.yaml") | fromJson -}}
{{- $deployment := get $objects "Deployment/hostlease-coordinator" -}}
{{- $pod := $deployment.spec.template -}}
{{- $container := first $pod.spec.containers -}}
{{- $values := .Values -}}

{{- if not $values.teams.enabled -}}
  {{- $objects = omit $objects "ClusterRole/hostlease-coordinator-teams" "ClusterRoleBinding/hostlease-coordinator-teams" -}}
{{- end -}}

{{- if not (include "hostlease.ownsNamespace" .) -}}
  {{- $account := get $objects "ServiceAccount/hostlease-coordinator" -}}
  {{- $_ := set $account.metadata "annotations" (dict "hostlease.io/namespace-outside-release" "true") -}}
{{- end -}}

{{- /* The Pod. */ -}}
{{- $_ := unset $pod.spec "tolerations" -}}
{{- include "hostlease.set" (list $pod.spec (pick $values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations")) -}}
{{- include "hostlease.set" (list $pod.metadata (dict
  "annotations" $values.podAnnotations
  "labels" (merge $pod.metadata.labels ($values.podLabels | default dict)))) -}}

{{- /* Its etcd. */ -}}
{{- $args := $container.args -}}
{{- $_ := set $deployment.spec "replicas" $values.replicas -}}
{{- if $values.etcd.endpoints -}}
  {{- $secret := required "etcd.endpoints needs etcd.secretName, a Secret with ca.crt, tls.crt and tls.key" $values.etcd.secretName -}}
  {{- $_ := set $pod.spec "volumes" (append $pod.spec.volumes (dict "name" "etcd" "secret" (dict "secretName" $secret))) -}}
  {{- $_ := set $container "volumeMounts" (append $container.volumeMounts (dict "name" "etcd" "mountPath" "/etcd" "readOnly" true)) -}}
  {{- $args = concat $args (list (print "--etcd-endpoints=" (join "," $values.etcd.endpoints))
    "--etcd-ca-file=/etcd/ca.crt" "--etcd-cert-file=/etcd/tls.crt" "--etcd-key-file=/etcd/tls.key") -}}
{{- else if gt (int $values.replicas) 1 -}}
  {{- fail "replicas over 1 needs etcd.endpoints, or each replica would have an etcd of its own" -}}
{{- end -}}

{{- /* Its container. */ -}}
{{- $image := print $values.image.repository ":" ($values.image.tag | default .Chart.AppVersion) -}}
{{- with $values.image.digest }}{{ $image = print $values.image.repository "@" . }}{{ end -}}
{{- $_ := unset $container "resources" -}}
{{- include "hostlease.set" (list $container (dict
  "image" $image
  "imagePullPolicy" $values.image.pullPolicy
  "args" (concat $args ($values.extraArgs | default list))
  "resources" $values.resources)) -}}
{{- range $container.env -}}
  {{- if eq .name "GATE_URL" }}{{ include "hostlease.set" (list . (dict "value" $values.gate.url)) }}{{ end -}}
{{- end -}}

{{- /* The gate's Service. */ -}}
{{- $service := get $objects "Service/hostlease-gate" -}}
{{- $port := unset (first $service.spec.ports) "nodePort" -}}
{{- $_ := set $service.spec "type" $values.gate.service.type -}}
{{- include "hostlease.set" (list $service.metadata (pick $values.gate.service "annotations")) -}}
{{- if ne $service.spec.type "ClusterIP" -}}
  {{- include "hostlease.set" (list $port (pick $values.gate.service "nodePort")) -}}
{{- else if not (or $values.gate.url $values.gate.loadBalancer.enabled) -}}
  {{- fail "no server can reach a gate.service.type of ClusterIP; set gate.url or gate.loadBalancer.enabled too" -}}
{{- end -}}

{{- include "hostlease.print" (list . $objects) -}}
