{{- define "headrace.name" -}}
{{ printf "%s-operator" (contains "headrace" .Release.Name | ternary .Release.Name (printf "%s-headrace" .Release.Name)) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "headrace.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "headrace.name" .) }}
{{- end }}

{{- define "headrace.image" -}}
{{ required "set image.repository to where you pushed the image: see docs/operations.md" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "headrace.selector" -}}
app.kubernetes.io/name: headrace-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "headrace.labels" -}}
{{ include "headrace.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}
