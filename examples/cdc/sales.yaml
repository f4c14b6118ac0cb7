apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: sales}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - name: customers
      table: {topic: shop.public.customers, store: customers, envelope: debezium}

    - table: {topic: shop.public.orders, store: orders, envelope: debezium}
    - name: buyers
      join:
        with: customers
        foreignKey: value.customer_id
        store: buyers
        value: '{"customer": right.name, "country": right.country, "placed_at": left.placed_at}'

    - table: {topic: shop.public.order_lines, store: lines, envelope: debezium}
    - join:
        with: buyers
        foreignKey: value.order_id
        store: sales
        value: '{**right, "item": left.item, "amount": left.quantity * left.price}'

    # A line's key fills the table's primary key, and a line that leaves the join is deleted.
    - sink:
        store: report
        # On Kubernetes, write `url: {secret: NAME}`.
        postgres: {url: {env: DATABASE_URL}, table: reports.sales}
