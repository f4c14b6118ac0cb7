{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "headrace.serviceAccount" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headrace.labels" . | nindent 4 }}
{{- end }}
