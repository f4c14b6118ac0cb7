apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: ticker}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - stream: {topic: trades}
    - groupBy: key
    # first and last go by timestamp, so a trade that is reported late does not become the price.
    - name: quotes
      aggregate:
        store: quotes
        fields:
          open: first(value.price)
          high: max(value.price)
          low: min(value.price)
          price: last(value.price)
          volume: sum(value.shares)
    - to: {topic: quotes}

    # A new price or a changed holding takes the holding's old worth out of its owner's total.
    - table: {topic: holdings, store: holdings}
    - join:
        with: quotes
        foreignKey: value.symbol
        store: priced-holdings
        value: '{"owner": left.owner, "worth": left.shares * right.price}'
    - groupBy: value.owner
    - aggregate: {store: portfolios, fields: {worth: sum(value.worth)}}
    - to: {topic: portfolios}
