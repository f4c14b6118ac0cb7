{{- if .Values.rbac.create }}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ include "headrace.name" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "headrace.labels" $ | nindent 4 }}
rules:
  # It patches only the finalizer of an app with onDelete: deleteTopics.
  - apiGroups: [headrace.dev]
    resources: [streamapps]
    verbs: [get, list, watch, patch]
  - apiGroups: [headrace.dev]
    resources: [streamapps/status]
    verbs: [patch]
  # Some clusters ask this of whoever sets blockOwnerDeletion.
  - apiGroups: [headrace.dev]
    resources: [streamapps/finalizers]
    verbs: [update]
  # The same clusters let only those who may delete an object adopt it.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    # With policies off, it only removes those from when they were on.
    verbs: {{ ($.Values.networkPolicy).enabled | empty | ternary "[get, delete]" "[get, list, watch, create, patch, delete]" }}
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, create, patch, delete]
  # Only an Event says why a StatefulSet cannot create a pod.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create]
  {{- if empty $namespace }}
  # A node's label says which zone a pod is in, so that standbys can be kept in another.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ include "headrace.name" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "headrace.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "headrace.name" $ }}
subjects:
  - kind: ServiceAccount
    name: {{ include "headrace.serviceAccount" $ }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "headrace.name" . }}-lease
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headrace.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "headrace.name" . }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "headrace.name" . }}-lease
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headrace.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "headrace.name" . }}-lease}
subjects:
  - kind: ServiceAccount
    name: {{ include "headrace.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
