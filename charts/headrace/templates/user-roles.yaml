{{- if and .Values.rbac.create .Values.rbac.aggregateToDefaultRoles (empty .Values.watchNamespaces) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "headrace.name" . }}-view
  labels:
    {{- include "headrace.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [headrace.dev]
    resources: [streamapps, streamapps/status, streamapps/scale]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "headrace.name" . }}-edit
  labels:
    {{- include "headrace.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [headrace.dev]
    resources: [streamapps, streamapps/scale]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
