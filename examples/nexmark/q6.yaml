# Average selling price by seller: the mean of the winning bids of their last 10 closed auctions.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q6}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - stream: {topic: nexmark-bids, timestamp: value.dateTime, watermark: {delay: 4s}}
    - selectKey: value.auction
    - name: bids
      select: {price: value.price}

    - stream: {topic: nexmark-auctions, timestamp: value.dateTime, watermark: {delay: 4s}}
    - selectKey: value.id
    - select: {id: value.id, seller: value.seller, expires: value.expires}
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
        fields: {sale: 'maxBy(value, value.price)'}
    - mapValues: value.sale
    - groupBy: value.seller
    - topN: {by: "(value.expires, value.id)", limit: 10, store: last-sales}
    - select:
        seller: key
        avg_price: sum(sale.price for sale in value) // len(value)
    - to: {topic: nexmark-q6}
