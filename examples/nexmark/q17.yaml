# Auction statistics: each auction's bids and prices for each day.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q17}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  code: |
    def utc(milliseconds):
        return datetime.datetime.fromtimestamp(milliseconds // 1000, datetime.UTC)
  topology:
    - stream: {topic: nexmark-bids, timestamp: value.dateTime, watermark: {delay: 4s}}
    - select:
        auction: value.auction
        price: value.price
        band: 1 if value.price < 10_000 else 2 if value.price < 1_000_000 else 3
    - groupBy: value.auction
    - window: {type: tumbling, size: 1d}
    - aggregate:
        store: auction-days
        fields:
          total_bids: count()
          rank1_bids: count(1 if value.band == 1 else None)
          rank2_bids: count(1 if value.band == 2 else None)
          rank3_bids: count(1 if value.band == 3 else None)
          min_price: min(value.price)
          max_price: max(value.price)
          sum_price: sum(value.price)
    - mapValues: >-
        {"auction": key, "day": utc(window.start).date().isoformat()}
        | value
        | {"avg_price": value.sum_price // value.total_bids}
    - to: {topic: nexmark-q17}
