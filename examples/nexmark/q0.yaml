# Pass through: every bid, less its channel and URL.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q0}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - stream: {topic: nexmark-bids, timestamp: value.dateTime}
    - select:
        auction: value.auction
        bidder: value.bidder
        price: value.price
        dateTime: value.dateTime
        extra: value.extra
    - to: {topic: nexmark-q0}
