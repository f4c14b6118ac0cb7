# Get URL directories: every bid, with the first three parts of its URL's path.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q22}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  code: |
    def part(url, number):
        parts = url.split("/")
        return parts[number] if number < len(parts) else None
  topology:
    - stream: {topic: nexmark-bids, timestamp: value.dateTime}
    - select:
        auction: value.auction
        bidder: value.bidder
        price: value.price
        channel: value.channel
        dir1: part(value.url, 3)
        dir2: part(value.url, 4)
        dir3: part(value.url, 5)
    - to: {topic: nexmark-q22}
