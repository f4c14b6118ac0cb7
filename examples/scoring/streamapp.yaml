apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: scoring}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  # On Kubernetes, add `image`: one that has aiohttp and numpy, and this directory in /app.
  entrypoint: scoring:topology
  onError: {deadLetterTopic: unscored-payments}
