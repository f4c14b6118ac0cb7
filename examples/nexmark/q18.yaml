# Find last bid: each bidder's latest bid on each auction. Of bids in one millisecond, the highest counts.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q18}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - stream: {topic: nexmark-bids, timestamp: value.dateTime}
    - groupBy: (value.bidder, value.auction)
    - aggregate: {store: last-bids, fields: {bid: "maxBy(value, (value.dateTime, value.price))"}}
    - mapValues: value.bid
    - to: {topic: nexmark-q18}
