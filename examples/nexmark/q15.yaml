# Bidding statistics: each day's bids, bidders and auctions, in all and in three bands of price.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q15}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  code: |
    def utc(milliseconds):
        return datetime.datetime.fromtimestamp(milliseconds // 1000, datetime.UTC)
  topology:
    - stream: {topic: nexmark-bids, timestamp: value.dateTime, watermark: {delay: 4s}}
    - select:
        auction: value.auction
        bidder: value.bidder
        band: 1 if value.price < 10_000 else 2 if value.price < 1_000_000 else 3
    - groupBy: '"all"'
    - window: {type: tumbling, size: 1d}
    - aggregate:
        store: days
        fields:
          total_bids: count()
          rank1_bids: count(1 if value.band == 1 else None)
          rank2_bids: count(1 if value.band == 2 else None)
          rank3_bids: count(1 if value.band == 3 else None)
          total_bidders: countDistinct(value.bidder)
          rank1_bidders: countDistinct(value.bidder if value.band == 1 else None)
          rank2_bidders: countDistinct(value.bidder if value.band == 2 else None)
          rank3_bidders: countDistinct(value.bidder if value.band == 3 else None)
          total_auctions: countDistinct(value.auction)
          rank1_auctions: countDistinct(value.auction if value.band == 1 else None)
          rank2_auctions: countDistinct(value.auction if value.band == 2 else None)
          rank3_auctions: countDistinct(value.auction if value.band == 3 else None)
    - mapValues: '{"day": utc(window.start).date().isoformat()} | value'
    - to: {topic: nexmark-q15}
