{{- with .Values.monitoring.dashboards }}
{{- if .enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "headrace.name" $ | trimSuffix "-operator" }}-dashboards
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (include "headrace.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- range list "fleet" "app" }}
  {{- $outline := $.Files.Get (printf "monitoring/%s-dashboard.yaml" .) | fromYaml }}
  headrace-{{ . }}.json: {{ include "headrace.dashboard" $outline | fromYaml | mustToRawJson | quote }}
  {{- end }}
{{- end }}
{{- end }}
