{{- $values := .Values.monitoring -}}
{{- $objects := dict -}}
{{- if $values.podMonitor.enabled -}}
  {{- $objects = include "hostlease.read" (list . "files/podmonitor.yaml") | fromJson -}}
{{- end -}}
{{- if $values.alerts.enabled -}}
  {{- $_ := set $objects "alerts" (dict "apiVersion" "monitoring.coreos.com/v1" "kind" "PrometheusRule"
    "metadata" (dict "name" "hostlease" "namespace" .Release.Namespace)
    "spec" (.Files.Get "files/alerts.yaml" | fromYaml)) -}}
{{- end -}}
{{- if $values.dashboard.enabled -}}
  {{- $_ := set $objects "dashboard" (dict "apiVersion" "v1" "kind" "ConfigMap"
    "metadata" (dict "name" "hostlease-dashboard" "namespace" .Release.Namespace "labels" (dict "grafana_dashboard" "1"))
    "data" (dict "hostlease.json" (.Files.Get "files/dashboard.json"))) -}}
{{- end -}}
{{- range $objects -}}
  {{- $_ := mergeOverwrite .metadata (dict "labels" (deepCopy ($values.labels | default dict))) -}}
{{- end -}}
{{- include "hostlease.print" (list . $objects) -}}
