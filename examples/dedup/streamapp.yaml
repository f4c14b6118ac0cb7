apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: dedup}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - stream: {topic: payments, watermark: {delay: 1m}}
    # A retry may come through another gateway, and so with another key and in another partition.
    - dropDuplicates: {by: value.id, within: 10m, store: seen-payments}
    - to: {topic: unique-payments}
