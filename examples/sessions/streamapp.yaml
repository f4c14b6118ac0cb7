apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: sessions}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - stream:
        topic: clicks
        timestamp: value.time
        watermark: {delay: 1h, idleAfter: 5m, maxAhead: 1h}
    - groupBy: value.shopper
    - window: {type: session, gap: 30m, lateTopic: late-clicks}
    - aggregate:
        store: sessions
        outputMode: append
        fields: {pages: count(), landing: first(value.page), spent: sum(value.paid)}
    - mapValues: 'value | {"minutes": (window.end - window.start) // 60_000}'
    - selectKey: key
    - to: {topic: sessions}
