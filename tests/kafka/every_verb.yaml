# Independent pipelines whose results do not depend on how tasks interleave. A sink named *-rows is a table.
code: |
  import sys
  import headrace

  async def amount_of(order):
      return order["amount"]

  def doubled(numbers):
      return [2 * number for number in numbers]

  class Announcing(headrace.Sink):
      def write(self, batch):
          if any(record.value["id"] < 0 for record in batch):
              print("sink saw the last record", file=sys.stderr)

  def running_total(key, values, state):
      state.update(state.get(0) + values[0]["amount"])
      return state.get()

  def visits(key, values, state):
      if state.has_timed_out:
          yield state.get()
          state.remove()
      else:
          state.update(state.get(0) + 1)
          state.set_timeout_duration("1h")

  class Changes(headrace.Processor):
      def process(self, record):
          last = self.context.store("last")
          if last.get(record.key) != record.value["item"]:
              self.context.forward(record.key, [last.get(record.key), record.value["item"]])
          last.put(record.key, record.value["item"])

  def note(verb, value):
      if value["id"] == -1:
          print(f"{verb} saw the last record", file=sys.stderr, flush=True)
topology:
  - {name: clicks, stream: {topic: $clicks, watermark: {delay: 5s}}}
  - {name: orders, stream: {topic: $orders, watermark: {delay: 0s}}}
  - {name: users, table: {topic: $users, store: users}}
  - {name: items, globalTable: {topic: $items, store: items}}
  - {name: teams, table: {topic: $teams, store: teams}}

  - {from: clicks, filter: value.amount > 2}
  - peek: note("peek", value)
  - mapValues: value.amount
  - flatMapValues: (value, -value)
  - map: {key: key.upper(), value: value * 2}
  - flatMap: '[(key, value), ("copy", timestamp)]'
  - selectKey: key + "!"
  - repartition: {partitions: 2}
  - to: {topic: $reshaped}
  - {from: clicks, foreach: 'note("foreach", value)'}
  - merge: [clicks, orders]
  - select: {item: value.item}
  - to: {topic: $merged}
  - {from: orders, filter: value.id == -1}
  - mapValues: '"print saw the last record"'
  - print: {}

  - {from: orders, toTable: {store: latest}}
  - filter: value.amount > 2
  - toStream: {}
  - to: {topic: $latest-rows}
  - {from: clicks, name: by-item, groupBy: value.item}
  - reduce: {store: largest, add: 'max(acc, value, key=lambda click: (click["amount"], click["id"]))'}
  - to: {topic: $largest-rows}
  - {from: by-item, count: {store: item-counts}}
  - suppress: {interval: 5s, store: held}
  - filter: key != "last"
  - to: {topic: $suppressed-rows}
  - {from: by-item, count: {store: whole, outputMode: complete}}
  - to: {topic: $complete-rows}
  - {from: users, groupBy: value.team}
  - aggregate: {store: sizes, init: 0, add: acc + 1, subtract: acc - 1}
  - filter: value > 0
  - to: {topic: $regrouped-rows}
  - {from: users, select: {user: key, team: value.team}}
  - groupBy: value.team
  - topN: {store: first-members, by: value.user, limit: 2, order: ascending}
  - to: {topic: $ranked-rows}
  - {from: by-item, window: {type: tumbling, size: 30s, offset: 7s, timeZone: Asia/Kolkata, resultTime: end}}
  - aggregate:
      store: variety
      outputMode: append
      fields: {amounts: countDistinct(value.amount), largest: "maxBy(value.id, value.amount)"}
  - to: {topic: $variety}

  - {from: by-item, window: {type: tumbling, size: 10s}}
  - aggregate: {store: tumbling, outputMode: append, fields: {total: sum(value.amount), mean: avg(value.amount)}}
  - to: {topic: $tumbling}
  - {from: by-item, window: {type: hopping, size: 10s, advance: 4s}}
  - count: {store: hopping}
  - to: {topic: $hopping-rows}
  - {from: by-item, window: {type: sliding, size: 3s}}
  - count: {store: sliding, outputMode: append}
  - to: {topic: $sliding}
  - {from: by-item, window: {type: session, gap: 3s}}
  - count: {store: session}
  - to: {topic: $session-rows}
  - {from: clicks, name: by-user, groupBy: key}
  - window: {type: count, size: 4, advance: 2}
  - aggregate: {store: fours, outputMode: append, fields: {total: sum(value.amount)}}
  - to: {topic: $fours}

  - {from: clicks, join: {with: orders, type: outer, before: 1s, after: 2s, store: near, value: "[left.id, right.id]"}}
  - to: {topic: $stream-stream}
  - {from: clicks, join: {with: orders, type: left, until: timestamp + value.amount * 900, store: open, value: "[left.id, right.id]"}}
  - to: {topic: $stream-until}
  - {from: clicks, join: {with: orders, type: outer, window: {type: tumbling, size: 4s}, store: same, value: "[left.id, right.id]"}}
  - to: {topic: $stream-window}
  - {from: orders, join: {with: users, type: left, value: "[left.id, right.team]"}}
  - to: {topic: $stream-table}
  - {from: clicks, join: {with: items, foreignKey: value.item, value: "[left.id, right]"}}
  - to: {topic: $stream-global}
  - {from: users, join: {with: teams, foreignKey: value.team, store: members}}
  - to: {topic: $foreign-key-rows}
  - {from: orders, groupBy: key}
  - {name: order-counts, count: {store: order-counts}}
  - {from: users, join: {with: order-counts, type: outer, store: profiles}}
  - to: {topic: $table-table-rows}

  - {from: clicks, map: {key: value.item, value: value.amount}}
  - dropDuplicates: {by: "(key, value)", within: 7d, store: seen}
  - to: {topic: $unique}
  - {from: by-user, mapGroupsWithState: {function: running_total, store: totals}}
  - to: {topic: $totals}
  - {from: by-user, flatMapGroupsWithState: {function: visits, store: visits, timeout: eventTime}}
  - to: {topic: $visits}
  - {from: clicks, process: {processor: Changes, stores: [last]}}
  - to: {topic: $changes}

  - {from: orders, mapAsync: {value: amount_of(value)}}
  - to: {topic: $called}
  - {from: order-counts, mapBatch: {function: doubled}}
  - to: {topic: $batched-rows}
  - {from: orders, sink: {store: announced, class: Announcing}}
