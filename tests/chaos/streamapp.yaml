# Every result lists the orders that went into it, so that the checker can see each one lost or repeated.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: chaos}
spec:
  code: |
    from zlib import crc32

    BUCKET_MS = 3000

    def collect(user, orders, state):
        """Pass each order on at once, and again with its bucket when the bucket's timer fires."""
        buckets = state.get({})
        for order in orders:
            end = state.timestamp // BUCKET_MS * BUCKET_MS + BUCKET_MS
            buckets.setdefault(end, []).append(order["id"])
            yield {"kind": "seen", "ids": [order["id"]], "region": order["region"]}
        for end in sorted(buckets):
            if state.has_timed_out and end < state.watermark:
                yield {"kind": "bucket", "ids": buckets.pop(end), "end": end}
        if buckets:
            state.update(buckets)
            state.set_timeout_timestamp(min(buckets))
        else:
            state.remove()
  topology:
    - {name: users, table: {topic: $users, store: user-rows}}
    - {name: payments, stream: {topic: $payments, watermark: {delay: 1s}}}
    - {name: orders, stream: {topic: $orders, watermark: {delay: 1s}}}
    - selectKey: value.user
    - join: {with: users, value: "{'id': left.id, 'region': right.region}"}
    - {name: by-user, groupBy: key}
    - window: {type: tumbling, size: 2s}
    - aggregate: {store: windows, init: [], add: "acc + [value.id]", outputMode: append}
    - to: {topic: $windows}
    - {from: by-user, flatMapGroupsWithState: {function: collect, store: buckets, timeout: eventTime}}
    - to: {topic: $timers}
    - from: orders
      join: {with: payments, type: left, after: 2s, store: paid, value: "{'id': left.id, 'paid': right.amount}"}
    - to: {topic: $paid}
    - {from: by-user, window: {type: hopping, size: 4s, advance: 2s}}
    - aggregate: {store: updates, init: [], add: "acc + [value.id]", outputMode: update}
    - to: {topic: $updates}
    # Only counts and sums are combined before a repartition, so here each order is one byte of a sum.
    - {from: orders, filter: value is not None}
    - groupBy: str(value.id // 64)
    - name: tallied
      aggregate: {store: tallies, fields: {orders: sum(256 ** (value.id % 64))}}
    - to: {topic: $tallies}
    # The sinks. See targets.py for where they really write.
    - {from: tallied, sink: {store: tally-rows, postgres: {url: {env: DATABASE_URL}, table: tallies}}}
    - {from: orders, filter: value is not None}
    - {name: bought, mapValues: "{'id': value.id, 'buyer': value.user}"}
    - sink: {store: order-rows, postgres: {url: {env: DATABASE_URL}, table: orders}}
    - {from: bought, sink: {store: order-files, files: {path: "%H%M", format: parquet, rollAfter: 2s}}}
    # The large state. Its topic is not compacted, so it has a changelog.
    - {name: stock, table: {topic: $stock, store: stock-rows}}
    - {name: audits, stream: {topic: $audits}}
    - join: {with: stock, value: "{'id': left.id, 'crc': crc32(right.encode())}"}
    - to: {topic: $audited}
    # An edit of this count moves all that is kept by user. Most users never order, and give the copy work.
    - {from: audits, filter: key.startswith('idle-')}
    - {name: checks, repartition: {partitions: 6}}
    - join: {with: users, value: "{'id': left.id, 'crc': crc32(right.notes.encode())}"}
    - to: {topic: $audited}
