# Bounded side input join: every bid, with a row of a fixed table.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q13}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - name: side-input
      globalTable: {topic: nexmark-side-input, store: side-input}

    - stream: {topic: nexmark-bids, timestamp: value.dateTime}
    - select:
        auction: value.auction
        bidder: value.bidder
        price: value.price
        dateTime: value.dateTime
    - join: {with: side-input, foreignKey: value.auction % 10000, value: 'left | {"value": right.value}'}
    - to: {topic: nexmark-q13}
