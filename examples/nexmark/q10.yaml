# Log to file system: every bid, in a directory for each day and minute.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q10}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  code: |
    def utc(milliseconds):
        return datetime.datetime.fromtimestamp(milliseconds // 1000, datetime.UTC)
  topology:
    - stream: {topic: nexmark-bids, timestamp: value.dateTime}
    - select:
        auction: value.auction
        bidder: value.bidder
        price: value.price
        dateTime: value.dateTime
        extra: value.extra
        dt: utc(timestamp).date().isoformat()
        hm: utc(timestamp).time().isoformat("minutes")
    - sink:
        store: log
        files: {path: nexmark-q10, partitionBy: [dt, hm], rollAfter: 1m}
