apiVersion: v2
name: headrace
description: Runs stateful, exactly-once Kafka stream apps from StreamApp resources
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [kafka, stream-processing, operator]
