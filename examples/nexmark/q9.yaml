# Winning bids: each closed auction with its highest bid. Of equal bids, the first wins.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q9}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - stream: {topic: nexmark-bids, timestamp: value.dateTime, watermark: {delay: 4s}}
    - selectKey: value.auction
    - name: bids
      select:
        auction: value.auction
        bidder: value.bidder
        price: value.price
        bid_dateTime: value.dateTime
        bid_extra: value.extra

    - stream: {topic: nexmark-auctions, timestamp: value.dateTime, watermark: {delay: 4s}}
    - selectKey: value.id
    # An auction's bids are all stamped with its expiry, so one window has them all, and closes after it.
    - join:
        with: bids
        until: value.expires
        resultTime: end
        store: open-auctions
        value: left | right
    - groupBy: key
    - window: {type: tumbling, size: 1s}
    - aggregate:
        store: winning-bids
        outputMode: append
        fields: {sale: 'maxBy(value, (value.price, -value.bid_dateTime))'}
    - map: {key: key, value: value.sale}
    - to: {topic: nexmark-q9}
