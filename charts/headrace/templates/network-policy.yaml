{{- if (.Values.networkPolicy).enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "headrace.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headrace.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "headrace.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with no peers would admit everyone. */}}
  {{- with .Values.networkPolicy.from }}
  ingress:
    - from: {{- toYaml . | nindent 8 }}
      ports: [{port: 8080, protocol: TCP}]
  {{- end }}
{{- end }}
