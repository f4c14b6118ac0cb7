# User sessions: how many bids a person made before each pause of over 10 seconds.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q11}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - stream: {topic: nexmark-bids, timestamp: value.dateTime, watermark: {delay: 4s}}
    - groupBy: value.bidder
    - window: {type: session, gap: 10s}
    - count: {store: sessions, outputMode: append}
    # A session's window ends at its last bid. The benchmark counts the gap too.
    - select: {bidder: key, bid_count: value, starttime: window.start, endtime: window.end + 10000}
    - to: {topic: nexmark-q11}
