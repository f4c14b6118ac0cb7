apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: alerts}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  # On Kubernetes, add `image`: one that has alerts.py in /app.
  entrypoint: alerts:topology
