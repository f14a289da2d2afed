{{- /* These are templates because Helm never upgrades what is in crds/. */ -}}
{{- if .Values.crds.enabled -}}
  {{- range $path, $_ := .Files.Glob "files/crds/*.yaml" -}}
    {{- include "hostlease.print" (list $ (include "hostlease.read" (list $ $path) | fromJson)) -}}
  {{- end -}}
{{- end -}}
