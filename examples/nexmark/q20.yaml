# Expand bid with auction: the bids on auctions of category 10, each with its auction.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q20}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - stream: {topic: nexmark-auctions, timestamp: value.dateTime, watermark: {delay: 4s}}
    - filter: value.category == 10
    - selectKey: value.id
    - name: auctions
      select:
        itemName: value.itemName
        description: value.description
        initialBid: value.initialBid
        reserve: value.reserve
        auction_dateTime: value.dateTime
        expires: value.expires
        seller: value.seller
        category: value.category
        auction_extra: value.extra

    - stream: {topic: nexmark-bids, timestamp: value.dateTime, watermark: {delay: 4s}}
    - selectKey: value.auction
    - select:
        auction: value.auction
        bidder: value.bidder
        price: value.price
        channel: value.channel
        url: value.url
        bid_dateTime: value.dateTime
        bid_extra: value.extra
    # A bid may come before its auction, so both are kept. The benchmark sets no limit, and a join needs one.
    - join: {with: auctions, before: 1d, after: 1d, store: expanded-bids, value: left | right}
    - to: {topic: nexmark-q20}
