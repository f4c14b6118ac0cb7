apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: flights}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  parallelism: {threads: 3}
  code: |
    def conditions(report):
        if report is None:
            return "unknown"
        if report["precipitation"] > 0:
            return "wet"
        return "murky" if report["visibility"] < 3 else "clear"
  topology:
    - stream: {topic: weather, timestamp: value.hour, watermark: {delay: 1h}}
    - name: reports
      selectKey: value.origin

    # A flight is reported when it leaves and counted at its scheduled time, so delays put it out of order.
    - stream: {topic: flights, timestamp: value.scheduled, watermark: {delay: 12h}}
    - selectKey: value.origin
    - join:
        with: reports
        type: left
        before: 59m
        store: flight-weather
        value: '{"delay": left.delay, "conditions": conditions(right)}'
    - groupBy: f"{key} {value.conditions}"
    - window: {type: tumbling, size: 1d}
    - aggregate:
        store: daily-delays
        outputMode: append
        fields: {flights: count(), meanDelay: avg(value.delay), worstDelay: max(value.delay)}
    - mapValues: 'value | {"meanDelay": round(value.meanDelay, 1)}'
    - to: {topic: delays}
