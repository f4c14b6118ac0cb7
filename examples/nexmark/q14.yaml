# Calculation: the bids in a range of prices in euros, with their time of day and a count of letters.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q14}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  code: |
    def time_of_day(milliseconds):
        hour = milliseconds // 3_600_000 % 24
        if 8 <= hour <= 18:
            return "dayTime"
        return "nightTime" if hour <= 6 or hour >= 20 else "otherTime"
  topology:
    - stream: {topic: nexmark-bids, timestamp: value.dateTime}
    - filter: 1_000_000 < value.price * 908 / 1000 < 50_000_000
    - select:
        auction: value.auction
        bidder: value.bidder
        price: value.price * 908 / 1000
        bidTimeType: time_of_day(timestamp)
        dateTime: value.dateTime
        extra: value.extra
        c_counts: value.extra.count("c")
    - to: {topic: nexmark-q14}
