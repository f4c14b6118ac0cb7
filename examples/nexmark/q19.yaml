# Auction top 10: the list of each auction's highest bids. Of equal bids, the first ranks higher.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q19}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - stream: {topic: nexmark-bids, timestamp: value.dateTime}
    - groupBy: value.auction
    - topN: {by: "(value.price, -value.dateTime)", limit: 10, store: top-bids}
    - mapValues: '[bid | {"rank_number": rank} for rank, bid in enumerate(value, 1)]'
    - to: {topic: nexmark-q19}
