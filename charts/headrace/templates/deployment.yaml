apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "headrace.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headrace.labels" . | nindent 4 }}
spec:
  # There is no leader election, so two operators must not overlap. Apps keep running without one.
  replicas: 1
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
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: operator
          image: {{ include "headrace.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - --http-port=8080
            - --app-image={{ .Values.appImage | default (include "headrace.image" .) }}
            - --app-image-pull-policy={{ .Values.appImagePullPolicy | default .Values.image.pullPolicy }}
            {{- range .Values.watchNamespaces }}
            - --namespace={{ . }}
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
          resources: {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
