# Processing time windows: how many of a person's bids were read in each 10 seconds of the wall clock.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q12}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    # With idleAfter, the clock closes the last window though no later bid comes.
    - stream: {topic: nexmark-bids, timestamp: processing_time, watermark: {delay: 0s, idleAfter: 1s}}
    - groupBy: value.bidder
    - window: {type: tumbling, size: 10s}
    - count: {store: bid-counts, outputMode: append}
    - select: {bidder: key, bid_count: value, starttime: window.start, endtime: window.end}
    - to: {topic: nexmark-q12}
