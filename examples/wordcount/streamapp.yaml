apiVersion: headrace.dev/v1alpha1
kind: StreamApp
metadata: {name: wordcount}
spec:
  kafka: {bootstrapServers: "kafka:9092"}
  parallelism: {instances: 2, threads: 2}
  topology:
    - stream: {topic: wordcount-input, value: string}
    - flatMapValues: re.findall(r"\w+", value.lower())
    - filter: value != "the"
    - groupBy: value
    - count: {store: word-counts}
    - to: {topic: wordcount-output}
