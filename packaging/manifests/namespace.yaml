# Deleting this namespace deletes the Hosts and the CA. No server is cleaned.
apiVersion: v1
kind: Namespace
metadata:
  name: hostlease
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
