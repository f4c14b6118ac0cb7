# Headrace's apps. $name stands for a topic.
map:
  - stream: {topic: $input}
  - filter: value.amount >= 10
  - mapValues: "value | {'amount': value.amount * 100}"
  - to: {topic: $output}
window:
  - stream: {topic: $input}
  - groupBy: key
  - window: {type: tumbling, size: 1m, grace: 0s}
  - aggregate: {store: sums, init: 0, add: acc + value.amount}
  - to: {topic: $output}
wordcount:
  - stream: {topic: $input, value: string}
  - flatMapValues: re.findall(r"\w+", value.lower())
  - filter: value != "the"
  - groupBy: value
  - count: {store: counts}
  - to: {topic: $output}
join:
  - {name: users, table: {topic: $table, store: user-rows}}
  - stream: {topic: $input}
  - join: {with: users, value: "left | {'region': right.region}"}
  - to: {topic: $output}
session:
  - stream: {topic: $input}
  - groupBy: key
  - window: {type: session, gap: 10s, grace: 0s}
  - count: {store: visits}
  - to: {topic: $output}
bigstate:
  - stream: {topic: $input}
  - groupBy: key
  - count: {store: counts}
  - to: {topic: $output}
