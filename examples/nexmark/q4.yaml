# Average price for a category: the mean of the winning bids of its closed auctions.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q4}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - stream: {topic: nexmark-bids, timestamp: value.dateTime, watermark: {delay: 4s}}
    - selectKey: value.auction
    - name: bids
      select: {price: value.price}

    - stream: {topic: nexmark-auctions, timestamp: value.dateTime, watermark: {delay: 4s}}
    - selectKey: value.id
    - select: {category: value.category, expires: value.expires}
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
        fields: {category: first(value.category), price: max(value.price)}
    - groupBy: value.category
    - aggregate: {store: categories, fields: {mean: avg(value.price)}}
    - select: {id: key, final: int(value.mean)}
    - to: {topic: nexmark-q4}
