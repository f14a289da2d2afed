{{- $values := .Values.gate.loadBalancer -}}
{{- if $values.enabled -}}
  {{- $objects := include "hostlease.read" (list . "files/manifests/gate-loadbalancer.yaml") | fromJson -}}
  {{- $service := get $objects "Service/hostlease-gate-lb" -}}
  {{- include "hostlease.set" (list $service.metadata (pick $values "annotations")) -}}
  {{- include "hostlease.set" (list $service.spec (dict "loadBalancerClass" $values.class "loadBalancerSourceRanges" $values.sourceRanges)) -}}
  {{- include "hostlease.print" (list . $objects) -}}
{{- end -}}
