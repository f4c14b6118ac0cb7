{{- with .Values.monitoring.podMonitor }}
{{- if .enabled }}
{{- $labels := merge (include "headrace.labels" $ | fromYaml) .labels }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "headrace.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "headrace.selector" $ | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: {{ .interval }}
      # Its metrics about an app carry that app's namespace, which must win over the operator's own.
      honorLabels: true
      relabelings:
        - {action: replace, targetLabel: job, replacement: headrace-operator}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "headrace.name" $ | trimSuffix "-operator" }}-apps
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  {{- with $.Values.watchNamespaces }}
  namespaceSelector: {matchNames: {{ toJson . }}}
  {{- else }}
  namespaceSelector: {any: true}
  {{- end }}
  selector:
    matchExpressions:
      - {key: headrace.dev/app, operator: Exists}
  podMetricsEndpoints:
    - port: http
      interval: {{ .interval }}
      relabelings:
        # A sidecar may have a port of the same name.
        - {action: keep, sourceLabels: [__meta_kubernetes_pod_container_name], regex: headrace}
        - {action: replace, targetLabel: app, sourceLabels: [__meta_kubernetes_pod_label_headrace_dev_app]}
        - {action: replace, targetLabel: job, replacement: headrace-apps}
{{- end }}
{{- end }}
