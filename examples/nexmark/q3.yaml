# Local item suggestion: the auctions of category 10 whose sellers live in one of three states.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: nexmark-q3}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  topology:
    - stream: {topic: nexmark-persons, timestamp: value.dateTime}
    - filter: value.state in ("OR", "ID", "CA")
    - selectKey: value.id
    - select: {name: value.name, city: value.city, state: value.state}
    - name: locals
      toTable: {store: locals}

    - stream: {topic: nexmark-auctions, timestamp: value.dateTime}
    - filter: value.category == 10
    - selectKey: value.id
    - select: {id: value.id, seller: value.seller}
    - toTable: {store: items}
    # Both sides are tables, so an auction that comes before its seller still finds them.
    - join: {with: locals, foreignKey: value.seller, store: local-items, value: 'right | {"id": left.id}'}
    - to: {topic: nexmark-q3}
