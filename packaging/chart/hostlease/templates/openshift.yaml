{{- if .Values.openshift.enabled -}}
  {{- $image := required "openshift.enabled needs openshift.image, from 'oc adm release info --image-for=machine-api-operator'" .Values.openshift.image -}}
  {{- $objects := include "hostlease.read" (list . "files/manifests/openshift.yaml") | fromJson -}}
  {{- range (get $objects "Deployment/machine-api-controllers").spec.template.spec.containers -}}
    {{- include "hostlease.set" (list . (dict
      "image" $image
      "args" (prepend (without .args "--namespace=hostlease") (print "--namespace=" $.Release.Namespace)))) -}}
  {{- end -}}
  {{- include "hostlease.print" (list . $objects) -}}
{{- end -}}
