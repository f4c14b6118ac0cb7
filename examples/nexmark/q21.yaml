# Add channel id: the bids whose channel is well known, or has its id in the URL.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q21}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  code: |
    KNOWN = {"apple": "0", "google": "1", "facebook": "2", "baidu": "3"}
    PARAMETER = re.compile(r"(?:^|&)channel_id=([^&]*)")

    def id_in(url):
        found = PARAMETER.search(url)
        return found and found[1]
  topology:
    - stream: {topic: nexmark-bids, timestamp: value.dateTime}
    - select:
        auction: value.auction
        bidder: value.bidder
        price: value.price
        channel: value.channel
        channel_id: KNOWN.get(value.channel.lower()) or id_in(value.url)
    - filter: value.channel_id is not None
    - to: {topic: nexmark-q21}
