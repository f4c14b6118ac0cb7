apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: revenue}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - name: customers
      table: {topic: shop.public.customers, store: customers, envelope: debezium}

    # Debezium's key {"id": 7} is read as 7, which is what customer_id holds.
    - table: {topic: shop.public.orders, store: orders, envelope: debezium}
    - name: order-countries
      join: {with: customers, foreignKey: value.customer_id, store: order-countries, value: right.country}

    # A line's key has two columns, and its price is a decimal, so the sums are exact.
    - table: {topic: shop.public.order_lines, store: lines, envelope: debezium}
    - join:
        with: order-countries
        foreignKey: value.order_id
        store: sales
        value: '{"country": right, "amount": left.quantity * left.price}'
    - groupBy: value.country
    - aggregate: {store: revenue, fields: {lines: count(), revenue: sum(value.amount)}}
    - to: {topic: revenue}
