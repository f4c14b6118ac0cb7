# Highest bid: the bids with the highest price of each 10 seconds.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q7}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - name: bids
      stream: {topic: nexmark-bids, timestamp: value.dateTime, watermark: {delay: 4s}}
    - groupBy: '"all"'
    - window: {type: tumbling, size: 10s, resultTime: end}
    - aggregate: {store: highest-prices, outputMode: append, fields: {price: max(value.price)}}
    - name: highest
      selectKey: value.price

    - from: bids
      selectKey: value.price
    - select:
        auction: value.auction
        bidder: value.bidder
        price: value.price
        dateTime: value.dateTime
        extra: value.extra
    # A join gives every bid that ties, where maxBy would choose one. The highest price is stamped with its
    # window's last millisecond, and the benchmark also takes a bid from the millisecond after that.
    - join: {with: highest, before: 1ms, after: 9999ms, store: highest-bids, value: left}
    - to: {topic: nexmark-q7}
