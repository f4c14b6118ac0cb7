# Selection: the bids on one auction in 123.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q2}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - stream: {topic: nexmark-bids, timestamp: value.dateTime}
    - filter: value.auction % 123 == 0
    - select: {auction: value.auction, price: value.price}
    - to: {topic: nexmark-q2}
