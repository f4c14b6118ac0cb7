{{- /* Helm never updates what is in crds/. A CRD among the templates would be deleted with the release, or
refused where Helm did not make it. This also tries the image and the values while the old operator runs. */}}
{{- $upgrade := (.Values.crds).upgrade }}
{{- if kindIs "bool" $upgrade | ternary $upgrade .Values.rbac.create }}
{{- $name := printf "%s-prepare" (include "headrace.name" . | trunc 55 | trimSuffix "-") }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $first := merge (dict "helm.sh/hook-weight" "-1") $hook }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{- toYaml $first | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-{{ .Release.Namespace }}
  annotations: {{- toYaml $first | nindent 4 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [streamapps.headrace.dev]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-{{ .Release.Namespace }}
  annotations: {{- toYaml $first | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-{{ .Release.Namespace }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{- toYaml $hook | nindent 4 }}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{- merge (dict "app.kubernetes.io/name" "headrace-prepare") .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "headrace.podSettings" . | nindent 6 }}
      containers:
        - {{ include "headrace.container" . | indent 10 | trim }}
            - --prepare
{{- end }}
