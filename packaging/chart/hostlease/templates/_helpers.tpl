{{/*
The chart has no copy of any object. Each template reads a plain manifest through
the links in files/, changes what the values ask for, and prints the result.
So a value is only ever data, and is never read as YAML or as a template.
*/}}

{{/* Takes the root and a path. Returns the file's objects as JSON, by KIND/NAME, moved to the release's namespace. */}}
{{- define "hostlease.read" -}}
  {{- $root := first . -}}
  {{- $path := last . -}}
  {{- $namespace := $root.Release.Namespace -}}
  {{- /* No namespace has a colon, so no two releases can come to the same name. */ -}}
  {{- $suffix := eq $namespace "hostlease" | ternary "" (print ":" $namespace) -}}
  {{- $text := $root.Files.Get $path | required (print $path " is missing: use the chart's archive, or a clone that has symbolic links") -}}
  {{- $objects := dict -}}
  {{- range regexSplit "(?m)^---\\s*$" $text -1 -}}
    {{- with $object := fromYaml . -}}
      {{- $_ := set $objects (print .kind "/" .metadata.name) . -}}
      {{- range prepend (.subjects | default list) .metadata -}}
        {{- if eq (get . "namespace") "hostlease" }}{{ $_ := set . "namespace" $namespace }}{{ end -}}
      {{- end -}}
      {{- if has .kind (list "ClusterRole" "ClusterRoleBinding") -}}
        {{- range compact (list .metadata .roleRef) }}{{ $_ := set . "name" (print .name $suffix) }}{{ end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
  {{- toJson $objects -}}
{{- end -}}

{{/* Takes the root and objects by any key. Prints them with Helm's labels. */}}
{{- define "hostlease.print" -}}
  {{- $root := first . -}}
  {{- $labels := dict
    "app.kubernetes.io/managed-by" $root.Release.Service
    "app.kubernetes.io/instance" $root.Release.Name
    "helm.sh/chart" (print $root.Chart.Name "-" $root.Chart.Version | replace "+" "_" | trunc 63 | trimAll "-._") -}}
  {{- range last . -}}
    {{- $_ := mergeOverwrite .metadata (dict "labels" (deepCopy $labels)) -}}
    {{- /* Deleting one of these deletes Hosts, Machines or the CA. */ -}}
    {{- if has .kind (list "Namespace" "CustomResourceDefinition") -}}
      {{- $_ := mergeOverwrite .metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) -}}
    {{- end -}}
    {{- print "\n---\n" (toYaml .) "\n" -}}
  {{- end -}}
{{- end -}}

{{/* Takes part of an object and fields. Sets each field that is not empty. */}}
{{- define "hostlease.set" -}}
  {{- $target := first . -}}
  {{- range $field, $value := last . -}}
    {{- if $value }}{{ $_ := set $target $field (deepCopy $value) }}{{ end -}}
  {{- end -}}
{{- end -}}

{{/* Is not empty if the release owns its namespace. Without a cluster, as in 'helm template', the value alone decides. */}}
{{- define "hostlease.ownsNamespace" -}}
  {{- if .Release.IsUpgrade -}}
    {{- /* An upgrade keeps the install's choice: Helm deletes a Namespace that leaves a release, if it has lost its annotations. */ -}}
    {{- $account := lookup "v1" "ServiceAccount" .Release.Namespace "hostlease-coordinator" -}}
    {{- if not (dig "metadata" "annotations" "hostlease.io/namespace-outside-release" "" $account) }}true{{ end -}}
  {{- else if .Values.namespace.enabled -}}
    {{- $live := lookup "v1" "Namespace" "" .Release.Namespace -}}
    {{- if $live -}}
      {{- /* Our labels could keep others' Pods out of a namespace that was there before. */ -}}
      {{- if eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live) .Release.Name }}true{{ end -}}
    {{- else -}}
      {{- /* Helm 3 fails on a Namespace that --create-namespace has just made. */ -}}
      {{- if not (and (hasPrefix "v3." .Capabilities.HelmVersion.Version) (lookup "v1" "Namespace" "" "kube-system")) }}true{{ end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{/* Returns the namespace's labels as JSON. */}}
{{- define "hostlease.namespaceLabels" -}}
  {{- $plain := .Files.Get "files/manifests/namespace.yaml" | fromYaml -}}
  {{- mergeOverwrite $plain.metadata.labels (.Values.namespace.labels | default dict) | toJson -}}
{{- end -}}
