# Every result lists the orders that went into it, so that the checker can see each one lost or repeated.
apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: chaos}
spec:
  code: |
    import os

    BUCKET_MS = 3000

    def collect(user, orders, state):
        """Pass each order on at once, and again with its bucket when the bucket's timer fires."""
        buckets = state.get({})
        for order in orders:
            end = state.timestamp // BUCKET_MS * BUCKET_MS + BUCKET_MS
            buckets.setdefault(end, []).append(order["id"])
            yield {"kind": "seen", "ids": [order["id"]], "region": order["region"], "pid": os.getpid()}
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
