apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: checkout}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  parallelism: {instances: 2}
  standbys: 1
  onError: {deadLetterTopic: failed-orders}
  queries:
    token: {secret: checkout-queries}
  code: |
    EUROS = {"EUR": 1.0, "GBP": 1.17, "SEK": 0.09}

    def in_euros(order):
        amount = float(order["amount"])
        return round(amount * EUROS[order["currency"]], 2)

    def fraud_risk(order):
        # Slow on purpose: it stands for a model that is run on one record at a time.
        state = order["card"]
        for _ in range(40_000):
            state = (state * 48_271 + 11) % 2_147_483_647
        return state % 100 / 100
  topology:
    # With no idleAfter, a partition that goes quiet keeps every window open.
    - name: orders
      stream: {topic: orders, timestamp: value.time, watermark: {delay: 5s}}
    - name: price
      mapValues: 'value | {"euros": in_euros(value)}'
    - name: score-fraud
      mapValues: 'value | {"risk": fraud_risk(value)}'

    - name: suspicious
      filter: value.risk >= 0.95
    - name: to-review
      to: {topic: orders-to-review}

    - name: accepted
      from: score-fraud
      filter: value.risk < 0.95
    - groupBy: key
    - name: shop-totals
      aggregate: {store: shop-totals, fields: {orders: count(), largest: max(value.euros)}}
    - name: to-totals
      to: {topic: shop-totals}

    - name: by-country
      from: accepted
      groupBy: value.country
    - window: {type: tumbling, size: 1m}
    - name: sales-per-minute
      aggregate:
        store: sales-per-minute
        outputMode: append
        fields: {orders: count(), euros: sum(value.euros)}
    - name: to-sales
      to: {topic: sales-per-minute}
