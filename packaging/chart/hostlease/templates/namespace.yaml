{{- if include "hostlease.ownsNamespace" . -}}
  {{- $objects := include "hostlease.read" (list . "files/manifests/namespace.yaml") | fromJson -}}
  {{- include "hostlease.set" (list (get $objects "Namespace/hostlease").metadata (dict
    "name" .Release.Namespace
    "labels" (include "hostlease.namespaceLabels" . | fromJson))) -}}
  {{- include "hostlease.print" (list . $objects) -}}
{{- end -}}
