# Hot items: every 2 seconds, the auctions with the most bids in the last 10.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q5}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - stream: {topic: nexmark-bids, timestamp: value.dateTime, watermark: {delay: 4s}}
    - groupBy: value.auction
    - window: {type: hopping, size: 10s, advance: 2s, resultTime: end}
    - count: {store: bid-counts, outputMode: append}
    - name: counts
      map:
        key: window.start
        value: '{"auction": key, "num": value, "starttime": window.start}'

    - groupBy: key
    - window: {type: tumbling, size: 2s, resultTime: end}
    - aggregate: {store: most-bids, outputMode: append, fields: {num: max(value.num)}}
    - name: most
      selectKey: key

    # A join gives every auction that ties for first place, where topN would choose one.
    - from: counts
      join: {with: most, window: {type: tumbling, size: 2s}, store: hot-items}
    - filter: value.left.num == value.right.num
    - mapValues: value.left
    - to: {topic: nexmark-q5}
