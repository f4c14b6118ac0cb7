# The image that the Dockerfile builds. None is published, so the repository is required.
image:
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# For the operator's pod. An app names its own under spec.podTemplate.
imagePullSecrets: []

# One acts, and the others wait for its Lease. The default is 2, or 1 without rbac.create.
replicas: null

crds:
  # Whether a Job brings the CRD up to date before each install and upgrade. The default is rbac.create.
  upgrade: null

# For apps that name no image. Both default to the operator's, so that an upgrade rolls those apps, in waves.
appImage: ""
appImagePullPolicy: ""

# Defaults for every app: kafka, schemaRegistry, packageIndex, resources, env, podTemplate and rollout.
# See docs/defaults.md.
appDefaults: {}

# Closes the pods of the operator and of every app to all but the operator, the app's own pods, and `from`.
networkPolicy:
  enabled: false
  # NetworkPolicy peers, such as Prometheus and whoever queries stores.
  from: []

# The namespaces whose StreamApps the operator runs, each with a Role. Empty means all, with a ClusterRole.
watchNamespaces: []

rbac:
  create: true
  # Lets the built-in admin, edit and view roles use StreamApps. This needs ClusterRoles, so it applies
  # only when all namespaces are watched.
  aggregateToDefaultRoles: true

serviceAccount:
  create: true
  # The default is the name of the operator's Deployment.
  name: ""

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

# See docs/monitoring.md. The labels are those by which your Prometheus and Grafana select objects.
monitoring:
  # This and alerts need the Prometheus Operator's CRDs.
  podMonitor:
    enabled: false
    interval: 15s
    labels: {}
  alerts:
    enabled: false
    # Names of alerts to leave out, such as HeadraceDeadLetters.
    disabled: []
    labels: {}
  # A ConfigMap, which Grafana's sidecar loads.
  dashboards:
    enabled: true
    labels: {grafana_dashboard: "1"}
    annotations: {}

podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
