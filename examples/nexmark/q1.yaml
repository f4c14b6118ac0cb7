# Currency conversion: every bid, at 0.908 euros to the dollar.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q1}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - stream: {topic: nexmark-bids, timestamp: value.dateTime}
    - select:
        auction: value.auction
        bidder: value.bidder
        price: value.price * 908 / 1000  # Dividing last keeps the three decimals exact.
        dateTime: value.dateTime
        extra: value.extra
    - to: {topic: nexmark-q1}
