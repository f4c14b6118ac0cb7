{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
{{- $group := first ($.Files.Get "monitoring/alerts.yaml" | fromYaml).groups }}
{{- $disabled := .disabled }}
{{- $unknown := .disabled }}
{{- $rules := list }}
{{- range $group.rules }}
{{- $unknown = without $unknown .alert }}
{{- if not (has .alert $disabled) }}{{ $rules = append $rules . }}{{ end }}
{{- end }}
{{- with $unknown }}{{ fail (printf "monitoring.alerts.disabled: there is no alert %s" (first .)) }}{{ end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "headrace.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (include "headrace.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
spec:
  groups:
    - name: {{ $group.name }}
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
{{- end }}
