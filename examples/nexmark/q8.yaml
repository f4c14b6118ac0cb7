# Monitor new users: the persons who opened an auction in the same 10 seconds in which they registered.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q8}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - stream: {topic: nexmark-auctions, timestamp: value.dateTime, watermark: {delay: 4s}}
    - groupBy: value.seller
    - window: {type: tumbling, size: 10s}
    - count: {store: sellers, outputMode: append}
    - name: sellers
      map: {key: key, value: window.start}

    - stream: {topic: nexmark-persons, timestamp: value.dateTime, watermark: {delay: 4s}}
    - map: {key: value.id, value: value.name}
    - join:
        with: sellers
        window: {type: tumbling, size: 10s}
        store: new-sellers
        value: '{"id": key, "name": left, "stime": right}'
    - to: {topic: nexmark-q8}
