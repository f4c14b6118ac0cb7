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

{{/* A role that was written by hand for one replica has no right to Leases. */}}
{{- define "headrace.replicas" -}}
{{ .Values.replicas | default (.Values.rbac.create | ternary 2 1) }}
{{- end }}

{{/* What the operator's pods and the Job that prepares for them have in common. */}}
{{- define "headrace.podSettings" -}}
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.Values $field }}
{{ $field }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* It ends in the list of arguments, so that a caller can add to that. */}}
{{- define "headrace.container" -}}
name: operator
image: {{ include "headrace.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{- toYaml .Values.resources | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
args:
  - operator
  - --app-image={{ .Values.appImage | default (include "headrace.image" .) }}
  - --app-image-pull-policy={{ .Values.appImagePullPolicy | default .Values.image.pullPolicy }}
  {{- with .Values.appDefaults }}
  {{- /* The kubelet would otherwise expand $(NAME) here, and turn $$ into $. */}}
  - {{ printf "--app-defaults=%s" (toRawJson .) | replace "$" "$$" | toRawJson }}
  {{- end }}
  {{- range .Values.watchNamespaces }}
  - --namespace={{ . }}
  {{- end }}
{{- end }}
