{{- $replicas := include "headrace.replicas" . | int }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "headrace.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headrace.labels" . | nindent 4 }}
spec:
  replicas: {{ $replicas }}
  # The operator that is replaced may be one that takes no Lease, so it must have gone first.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "headrace.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "headrace.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "headrace.serviceAccount" . }}
      {{- include "headrace.podSettings" . | nindent 6 }}
      {{- if empty .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "headrace.selector" . | nindent 20 }}
      {{- end }}
      containers:
        - {{ include "headrace.container" . | indent 10 | trim }}
            - --http-port=8080
            {{- if or .Values.rbac.create (gt $replicas 1) }}
            - --lease={{ .Release.Namespace }}/{{ include "headrace.name" . }}
            {{- end }}
            {{- if (.Values.networkPolicy).enabled }}
            {{- $namespace := dict "matchLabels" (dict "kubernetes.io/metadata.name" .Release.Namespace) }}
            {{- $pods := dict "matchLabels" (include "headrace.selector" . | fromYaml) }}
            {{- $peers := prepend (.Values.networkPolicy.from | default list) (dict "namespaceSelector" $namespace "podSelector" $pods) }}
            - {{ printf "--network-policy-from=%s" (toRawJson $peers) | toRawJson }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
{{- if gt $replicas 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "headrace.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headrace.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "headrace.selector" . | nindent 6 }}
{{- end }}
