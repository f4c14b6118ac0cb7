# Generated from the StreamApp model by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: streamapps.headrace.dev
spec:
  group: headrace.dev
  scope: Namespaced
  names:
    kind: StreamApp
    plural: streamapps
    singular: streamapp
    shortNames:
    - sapp
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.parallelism.instances
        statusReplicasPath: .status.instances
        labelSelectorPath: .status.selector
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.summary.instances
    - name: Threads
      type: integer
      jsonPath: .status.threads
    - name: Tasks
      type: string
      jsonPath: .status.summary.tasks
    - name: Lag
      type: integer
      jsonPath: .status.lag
    - name: Status
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Seconds-Behind
      type: integer
      jsonPath: .status.secondsBehind
      priority: 1
    - name: Revision
      type: string
      jsonPath: .status.revision
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: A stateful, exactly-once Kafka stream app.
        type: object
        required:
        - spec
        x-kubernetes-validations:
        - rule: size(self.metadata.name) <= 52
          message: metadata.name may have at most 52 characters, to fit in pod labels
        - rule: self.metadata.name.matches('^[a-z][-a-z0-9]*$')
          message: metadata.name also names a Service, so it must start with a letter and have no dots
        properties:
          apiVersion:
            description: Always headrace.dev/v1alpha1.
            type: string
          kind:
            description: Always StreamApp.
            type: string
          metadata:
            type: object
          spec:
            description: What the app does, and how it runs.
            type: object
            properties:
              kafka:
                description: The Kafka cluster that the app reads and writes. Required, unless a default gives it.
                type: object
                properties:
                  bootstrapServers:
                    description: The brokers to contact first, as comma-separated host:port pairs. Required, unless
                      a default gives them.
                    type: string
                    maxLength: 4096
                    minLength: 1
                  replicationFactor:
                    description: Replicas of each internal topic. The default is the highest among the input topics.
                    type: integer
                    maximum: 100
                    minimum: 1
                  tls:
                    description: Encrypts connections. Write {} for brokers whose certificates the system trusts.
                    type: object
                    properties:
                      ca:
                        description: The PEM certificates to trust, usually under the key ca.crt. The default is
                          the system's.
                        type: object
                        properties:
                          secret:
                            description: The name of a Secret in the app's namespace.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          key:
                            description: The key in that Secret, where it is not the usual one.
                            type: string
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                          file:
                            description: The path of a file, in place of secret.
                            type: string
                            maxLength: 4096
                            minLength: 1
                          env:
                            description: The name of an environment variable, in place of secret.
                            type: string
                            maxLength: 253
                            minLength: 1
                      certificate:
                        description: 'For mutual TLS: the app''s PEM certificate, usually under the key user.crt.'
                        type: object
                        properties:
                          secret:
                            description: The name of a Secret in the app's namespace.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          key:
                            description: The key in that Secret, where it is not the usual one.
                            type: string
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                          file:
                            description: The path of a file, in place of secret.
                            type: string
                            maxLength: 4096
                            minLength: 1
                          env:
                            description: The name of an environment variable, in place of secret.
                            type: string
                            maxLength: 253
                            minLength: 1
                      privateKey:
                        description: 'For mutual TLS: its PEM private key, usually under the key user.key.'
                        type: object
                        properties:
                          secret:
                            description: The name of a Secret in the app's namespace.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          key:
                            description: The key in that Secret, where it is not the usual one.
                            type: string
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                          file:
                            description: The path of a file, in place of secret.
                            type: string
                            maxLength: 4096
                            minLength: 1
                          env:
                            description: The name of an environment variable, in place of secret.
                            type: string
                            maxLength: 253
                            minLength: 1
                      privateKeyPassword:
                        description: The password of an encrypted private key, usually under the key password.
                        type: object
                        properties:
                          secret:
                            description: The name of a Secret in the app's namespace.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          key:
                            description: The key in that Secret, where it is not the usual one.
                            type: string
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                          file:
                            description: The path of a file, in place of secret.
                            type: string
                            maxLength: 4096
                            minLength: 1
                          env:
                            description: The name of an environment variable, in place of secret.
                            type: string
                            maxLength: 253
                            minLength: 1
                  sasl:
                    description: How the app logs in.
                    type: object
                    properties:
                      username:
                        description: Who the app logs in as.
                        type: string
                        maxLength: 1000
                        minLength: 1
                      usernameFrom:
                        description: Where to read the username, in place of username. In a Secret it is usually
                          under the key username.
                        type: object
                        properties:
                          secret:
                            description: The name of a Secret in the app's namespace.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          key:
                            description: The key in that Secret, where it is not the usual one.
                            type: string
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                          file:
                            description: The path of a file, in place of secret.
                            type: string
                            maxLength: 4096
                            minLength: 1
                          env:
                            description: The name of an environment variable, in place of secret.
                            type: string
                            maxLength: 253
                            minLength: 1
                      password:
                        description: That user's password, usually under the key password.
                        type: object
                        properties:
                          secret:
                            description: The name of a Secret in the app's namespace.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          key:
                            description: The key in that Secret, where it is not the usual one.
                            type: string
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                          file:
                            description: The path of a file, in place of secret.
                            type: string
                            maxLength: 4096
                            minLength: 1
                          env:
                            description: The name of an environment variable, in place of secret.
                            type: string
                            maxLength: 253
                            minLength: 1
                      mechanism:
                        description: OAUTHBEARER takes oauth, and the others a username and a password.
                        type: string
                        enum:
                        - PLAIN
                        - SCRAM-SHA-256
                        - SCRAM-SHA-512
                        - OAUTHBEARER
                      oauth:
                        description: How to get tokens for OAUTHBEARER.
                        type: object
                        properties:
                          tokenEndpoint:
                            description: Where to ask for a token, with the client credentials grant.
                            type: string
                            maxLength: 2048
                            pattern: ^https?://[^@/\s]+(/[^@\s]*)?$
                          clientId:
                            description: The app's id at that endpoint.
                            type: string
                            maxLength: 1000
                            minLength: 1
                          clientSecret:
                            description: Its secret, usually under the key clientSecret.
                            type: object
                            properties:
                              secret:
                                description: The name of a Secret in the app's namespace.
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              key:
                                description: The key in that Secret, where it is not the usual one.
                                type: string
                                maxLength: 253
                                pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                              file:
                                description: The path of a file, in place of secret.
                                type: string
                                maxLength: 4096
                                minLength: 1
                              env:
                                description: The name of an environment variable, in place of secret.
                                type: string
                                maxLength: 253
                                minLength: 1
                          scope:
                            description: The scope to ask for.
                            type: string
                            maxLength: 1000
                        required:
                        - tokenEndpoint
                        - clientId
                        - clientSecret
                    required:
                    - mechanism
                  config:
                    description: Further librdkafka settings for every client. Secrets, and settings that would
                      break a guarantee, are refused.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  consumerConfig:
                    description: Further librdkafka settings for consumers only, with the same rules as config.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  producerConfig:
                    description: Further librdkafka settings for producers only, with the same rules as config.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  internalTopicConfig:
                    description: Kafka's topic settings for the app's internal topics, such as min.insync.replicas.
                      Topics that exist are changed too. Settings that could delete state are refused.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  outputTopicConfig:
                    description: Kafka's topic settings for the output topics that Headrace creates, such as retention.bytes.
                      Topics that exist are left as they are.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              schemaRegistry:
                description: The registry of the serdes avro, protobuf and jsonSchema.
                type: object
                properties:
                  username:
                    description: Who the app logs in as.
                    type: string
                    maxLength: 1000
                    minLength: 1
                  usernameFrom:
                    description: Where to read the username, in place of username. In a Secret it is usually under
                      the key username.
                    type: object
                    properties:
                      secret:
                        description: The name of a Secret in the app's namespace.
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      key:
                        description: The key in that Secret, where it is not the usual one.
                        type: string
                        maxLength: 253
                        pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                      file:
                        description: The path of a file, in place of secret.
                        type: string
                        maxLength: 4096
                        minLength: 1
                      env:
                        description: The name of an environment variable, in place of secret.
                        type: string
                        maxLength: 253
                        minLength: 1
                  password:
                    description: That user's password, usually under the key password.
                    type: object
                    properties:
                      secret:
                        description: The name of a Secret in the app's namespace.
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      key:
                        description: The key in that Secret, where it is not the usual one.
                        type: string
                        maxLength: 253
                        pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                      file:
                        description: The path of a file, in place of secret.
                        type: string
                        maxLength: 4096
                        minLength: 1
                      env:
                        description: The name of an environment variable, in place of secret.
                        type: string
                        maxLength: 253
                        minLength: 1
                  url:
                    description: The registry's address. It must speak Confluent's API.
                    type: string
                    maxLength: 2048
                    pattern: ^https?://[^@/\s]+(/[^@\s]*)?$
                  tls:
                    description: 'For an https address: whom to trust, and the app''s certificate.'
                    type: object
                    properties:
                      ca:
                        description: The PEM certificates to trust, usually under the key ca.crt. The default is
                          the system's.
                        type: object
                        properties:
                          secret:
                            description: The name of a Secret in the app's namespace.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          key:
                            description: The key in that Secret, where it is not the usual one.
                            type: string
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                          file:
                            description: The path of a file, in place of secret.
                            type: string
                            maxLength: 4096
                            minLength: 1
                          env:
                            description: The name of an environment variable, in place of secret.
                            type: string
                            maxLength: 253
                            minLength: 1
                      certificate:
                        description: 'For mutual TLS: the app''s PEM certificate, usually under the key user.crt.'
                        type: object
                        properties:
                          secret:
                            description: The name of a Secret in the app's namespace.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          key:
                            description: The key in that Secret, where it is not the usual one.
                            type: string
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                          file:
                            description: The path of a file, in place of secret.
                            type: string
                            maxLength: 4096
                            minLength: 1
                          env:
                            description: The name of an environment variable, in place of secret.
                            type: string
                            maxLength: 253
                            minLength: 1
                      privateKey:
                        description: 'For mutual TLS: its PEM private key, usually under the key user.key.'
                        type: object
                        properties:
                          secret:
                            description: The name of a Secret in the app's namespace.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          key:
                            description: The key in that Secret, where it is not the usual one.
                            type: string
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                          file:
                            description: The path of a file, in place of secret.
                            type: string
                            maxLength: 4096
                            minLength: 1
                          env:
                            description: The name of an environment variable, in place of secret.
                            type: string
                            maxLength: 253
                            minLength: 1
                      privateKeyPassword:
                        description: The password of an encrypted private key, usually under the key password.
                        type: object
                        properties:
                          secret:
                            description: The name of a Secret in the app's namespace.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          key:
                            description: The key in that Secret, where it is not the usual one.
                            type: string
                            maxLength: 253
                            pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                          file:
                            description: The path of a file, in place of secret.
                            type: string
                            maxLength: 4096
                            minLength: 1
                          env:
                            description: The name of an environment variable, in place of secret.
                            type: string
                            maxLength: 253
                            minLength: 1
                  autoRegister:
                    description: Whether a step that writes may register the schema that it gives. If false, the
                      schema must already be registered.
                    type: boolean
                    default: true
                required:
                - url
              topology:
                description: The steps of the app. Give this or entrypoint.
                type: array
                items:
                  description: One verb, with an optional name and from. An expression is Python over key, value,
                    timestamp and headers.
                  type: object
                  properties:
                    name:
                      description: A name by which later steps can read this one.
                      type: string
                      maxLength: 100
                      pattern: ^[a-zA-Z0-9._-]+$
                    from:
                      description: The name of the step to read. The default is the step before this one.
                      type: string
                      maxLength: 100
                      pattern: ^[a-zA-Z0-9._-]+$
                    globalTable:
                      description: Reads a whole topic into every thread before processing starts, for joins by
                        any key.
                      type: object
                      properties:
                        key:
                          description: How keys are stored in the topic. The default is spec.defaultSerdes.key.
                          type: string
                          enum:
                          - string
                          - json
                          - bytes
                          - int
                          - long
                          - double
                          - avro
                          - protobuf
                          - jsonSchema
                        value:
                          description: How values are stored in the topic. The default is spec.defaultSerdes.value.
                          type: string
                          enum:
                          - string
                          - json
                          - bytes
                          - int
                          - long
                          - double
                          - avro
                          - protobuf
                          - jsonSchema
                        keySchema:
                          description: The same as valueSchema, for keys.
                          x-kubernetes-preserve-unknown-fields: true
                        valueSchema:
                          description: 'For avro, protobuf and jsonSchema: the schema, as text or a mapping. By
                            default, records are read with their writers'' schemas, and written with the latest
                            of the subject <topic>-value.'
                          x-kubernetes-preserve-unknown-fields: true
                        timestamp:
                          description: 'Expression for a record''s event time: a number of timestampUnit, ISO 8601
                            text or a datetime. Write processing_time for the time of reading. The default is the
                            record''s own timestamp.'
                          x-kubernetes-preserve-unknown-fields: true
                        timestampUnit:
                          description: What an event time that is a number counts since 1970. The default is ms,
                            with a warning if times look like another unit.
                          type: string
                          enum:
                          - s
                          - ms
                          - us
                          - ns
                        envelope:
                          description: With debezium, the value is the row after a change, and a delete is a tombstone.
                            With connect, it is the payload. With both, a key of one column is that column's value.
                          type: string
                          enum:
                          - debezium
                          - connect
                        topic:
                          description: The topic to read.
                          type: string
                          maxLength: 249
                          pattern: ^[a-zA-Z0-9._-]+$
                        store:
                          description: The name of the store that holds the rows.
                          type: string
                          maxLength: 100
                          pattern: ^[a-zA-Z0-9._-]+$
                      required:
                      - topic
                      - store
                    stream:
                      description: Reads topics as a stream of independent records.
                      type: object
                      properties:
                        key:
                          description: How keys are stored in the topic. The default is spec.defaultSerdes.key.
                          type: string
                          enum:
                          - string
                          - json
                          - bytes
                          - int
                          - long
                          - double
                          - avro
                          - protobuf
                          - jsonSchema
                        value:
                          description: How values are stored in the topic. The default is spec.defaultSerdes.value.
                          type: string
                          enum:
                          - string
                          - json
                          - bytes
                          - int
                          - long
                          - double
                          - avro
                          - protobuf
                          - jsonSchema
                        keySchema:
                          description: The same as valueSchema, for keys.
                          x-kubernetes-preserve-unknown-fields: true
                        valueSchema:
                          description: 'For avro, protobuf and jsonSchema: the schema, as text or a mapping. By
                            default, records are read with their writers'' schemas, and written with the latest
                            of the subject <topic>-value.'
                          x-kubernetes-preserve-unknown-fields: true
                        timestamp:
                          description: 'Expression for a record''s event time: a number of timestampUnit, ISO 8601
                            text or a datetime. Write processing_time for the time of reading. The default is the
                            record''s own timestamp.'
                          x-kubernetes-preserve-unknown-fields: true
                        timestampUnit:
                          description: What an event time that is a number counts since 1970. The default is ms,
                            with a warning if times look like another unit.
                          type: string
                          enum:
                          - s
                          - ms
                          - us
                          - ns
                        envelope:
                          description: With debezium, the value is the row after a change, and a delete is a tombstone.
                            With connect, it is the payload. With both, a key of one column is that column's value.
                          type: string
                          enum:
                          - debezium
                          - connect
                        topic:
                          description: The topic to read.
                          type: string
                          maxLength: 249
                          pattern: ^[a-zA-Z0-9._-]+$
                        topics:
                          description: Several topics to read as one stream, in place of topic.
                          type: array
                          items:
                            type: string
                            maxLength: 249
                            pattern: ^[a-zA-Z0-9._-]+$
                          maxItems: 100
                          minItems: 1
                        watermark:
                          description: Makes event time follow the slowest partition, across repartitions too, so
                            that windows close only once every partition has passed them.
                          type: object
                          properties:
                            delay:
                              description: How far a record may be behind the largest timestamp of its partition,
                                and still be on time.
                              type: string
                              maxLength: 16
                              pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                            idleAfter:
                              description: 'After this long without records, a partition is idle: steps no longer
                                wait for it, and its watermark advances with the wall clock.'
                              type: string
                              maxLength: 16
                              pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                            maxAhead:
                              description: A record stamped further than this into the future follows onError, and
                                does not move time.
                              type: string
                              maxLength: 16
                              pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                          required:
                          - delay
                        pattern:
                          description: 'In place of topic: a regular expression for the whole names of the topics
                            to read, later ones too.'
                          type: string
                          maxLength: 500
                          minLength: 1
                      x-kubernetes-validations:
                      - rule: '[has(self.topic), has(self.topics), has(self.pattern)].exists_one(given, given)'
                        message: give either topic or topics, or a pattern
                    table:
                      description: Reads a topic as a table, in which each record replaces the row of its key.
                      type: object
                      properties:
                        key:
                          description: How keys are stored in the topic. The default is spec.defaultSerdes.key.
                          type: string
                          enum:
                          - string
                          - json
                          - bytes
                          - int
                          - long
                          - double
                          - avro
                          - protobuf
                          - jsonSchema
                        value:
                          description: How values are stored in the topic. The default is spec.defaultSerdes.value.
                          type: string
                          enum:
                          - string
                          - json
                          - bytes
                          - int
                          - long
                          - double
                          - avro
                          - protobuf
                          - jsonSchema
                        keySchema:
                          description: The same as valueSchema, for keys.
                          x-kubernetes-preserve-unknown-fields: true
                        valueSchema:
                          description: 'For avro, protobuf and jsonSchema: the schema, as text or a mapping. By
                            default, records are read with their writers'' schemas, and written with the latest
                            of the subject <topic>-value.'
                          x-kubernetes-preserve-unknown-fields: true
                        timestamp:
                          description: 'Expression for a record''s event time: a number of timestampUnit, ISO 8601
                            text or a datetime. Write processing_time for the time of reading. The default is the
                            record''s own timestamp.'
                          x-kubernetes-preserve-unknown-fields: true
                        timestampUnit:
                          description: What an event time that is a number counts since 1970. The default is ms,
                            with a warning if times look like another unit.
                          type: string
                          enum:
                          - s
                          - ms
                          - us
                          - ns
                        envelope:
                          description: With debezium, the value is the row after a change, and a delete is a tombstone.
                            With connect, it is the payload. With both, a key of one column is that column's value.
                          type: string
                          enum:
                          - debezium
                          - connect
                        topic:
                          description: The topic to read.
                          type: string
                          maxLength: 249
                          pattern: ^[a-zA-Z0-9._-]+$
                        store:
                          description: The name of the store that holds the rows.
                          type: string
                          maxLength: 100
                          pattern: ^[a-zA-Z0-9._-]+$
                        ttl:
                          description: How long after its last change a row is deleted, in event time. Later steps
                            get a tombstone. The default is never.
                          type: string
                          maxLength: 16
                          pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                        history:
                          description: How long a row's earlier versions are kept, in event time. A stream's record
                            is then joined with the row as it was at the record's time, and an older row never replaces
                            a newer.
                          type: string
                          maxLength: 16
                          pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                        lateTopic:
                          description: 'With history: the topic that takes records that are older than the history.'
                          type: string
                          maxLength: 249
                          pattern: ^[a-zA-Z0-9._-]+$
                        version:
                          description: The version of the stored values' shape. The default is 1. Raise it when
                            an edit changes that shape.
                          type: integer
                          maximum: 10000
                          minimum: 1
                        upgrade:
                          description: Expression over value, key and version that gives an older stored value in
                            the current shape.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - topic
                      - store
                    aggregate:
                      description: Computes fields such as sum and avg for each group, or folds its values from
                        an initial one.
                      type: object
                      properties:
                        store:
                          description: The name of the step's state. Internal topics are named after it, so keep
                            it when you edit.
                          type: string
                          maxLength: 100
                          pattern: ^[a-zA-Z0-9._-]+$
                        outputMode:
                          description: update writes each changed row; append writes a window once, when it closes;
                            complete writes every row at each commit that changed any row.
                          type: string
                          default: update
                          enum:
                          - update
                          - append
                          - complete
                        ttl:
                          description: 'With no window: how long after its last record a group''s row is deleted,
                            in event time. Later steps get a tombstone. The default is never.'
                          type: string
                          maxLength: 16
                          pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                        version:
                          description: The version of the stored values' shape. The default is 1. Raise it when
                            an edit changes that shape.
                          type: integer
                          maximum: 10000
                          minimum: 1
                        upgrade:
                          description: Expression over value, key and version that gives an older stored value in
                            the current shape.
                          x-kubernetes-preserve-unknown-fields: true
                        fields:
                          description: The result's fields, each one of count(); count, countDistinct, sum, min,
                            max, avg, first or last(EXPR); or minBy or maxBy(EXPR, BY).
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                        init:
                          description: 'In place of fields: expression for a new group''s acc.'
                          x-kubernetes-preserve-unknown-fields: true
                        add:
                          description: Expression that folds value into acc.
                          x-kubernetes-preserve-unknown-fields: true
                        subtract:
                          description: 'For a regrouped table: expression that takes a row''s old value out of acc.'
                          x-kubernetes-preserve-unknown-fields: true
                        merge:
                          description: 'For session windows: expression that combines acc with other, the result
                            of a later session.'
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - store
                    count:
                      description: Counts the records of each group into a table.
                      type: object
                      properties:
                        store:
                          description: The name of the step's state. Internal topics are named after it, so keep
                            it when you edit.
                          type: string
                          maxLength: 100
                          pattern: ^[a-zA-Z0-9._-]+$
                        outputMode:
                          description: update writes each changed row; append writes a window once, when it closes;
                            complete writes every row at each commit that changed any row.
                          type: string
                          default: update
                          enum:
                          - update
                          - append
                          - complete
                        ttl:
                          description: 'With no window: how long after its last record a group''s row is deleted,
                            in event time. Later steps get a tombstone. The default is never.'
                          type: string
                          maxLength: 16
                          pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                      required:
                      - store
                    dropDuplicates:
                      description: Keeps the first of the records that are the same, across partitions.
                      type: object
                      properties:
                        store:
                          description: The name of the step's state. Internal topics are named after it, so keep
                            it when you edit.
                          type: string
                          maxLength: 100
                          pattern: ^[a-zA-Z0-9._-]+$
                        by:
                          description: Expression for what makes two records the same.
                          default: key
                          x-kubernetes-preserve-unknown-fields: true
                        within:
                          description: How close in event time a duplicate is to the record that was kept. The default
                            is the watermark's delay, and with no watermark, for ever.
                          type: string
                          maxLength: 16
                          pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                        lateTopic:
                          description: The topic that takes records that are behind the watermark.
                          type: string
                          maxLength: 249
                          pattern: ^[a-zA-Z0-9._-]+$
                      required:
                      - store
                    filter:
                      description: Keeps the records for which the expression is true.
                      x-kubernetes-preserve-unknown-fields: true
                    flatMap:
                      description: Makes one record of each (key, value) pair that the expression gives.
                      x-kubernetes-preserve-unknown-fields: true
                    flatMapGroupsWithState:
                      description: 'After groupBy: calls a function with each record and its key''s state, for any
                        number of results.'
                      type: object
                      properties:
                        store:
                          description: The name of the step's state. Internal topics are named after it, so keep
                            it when you edit.
                          type: string
                          maxLength: 100
                          pattern: ^[a-zA-Z0-9._-]+$
                        version:
                          description: The version of the stored values' shape. The default is 1. Raise it when
                            an edit changes that shape.
                          type: integer
                          maximum: 10000
                          minimum: 1
                        upgrade:
                          description: Expression over value, key and version that gives an older stored value in
                            the current shape.
                          x-kubernetes-preserve-unknown-fields: true
                        function:
                          description: A function of (key, values, state), usually a name in spec.code.
                          x-kubernetes-preserve-unknown-fields: true
                        timeout:
                          description: The clock of the timeouts that the function sets. eventTime needs a watermark.
                          type: string
                          default: none
                          enum:
                          - none
                          - processingTime
                          - eventTime
                        outputMode:
                          description: Whether results replace earlier ones of their key. Every result is written
                            in both modes.
                          type: string
                          default: update
                          enum:
                          - update
                          - append
                        lateTopic:
                          description: 'With eventTime: the topic that takes records that are behind the watermark.'
                          type: string
                          maxLength: 249
                          pattern: ^[a-zA-Z0-9._-]+$
                      required:
                      - store
                      - function
                    flatMapValues:
                      description: Makes one record, with the same key, of each item that the expression gives.
                      x-kubernetes-preserve-unknown-fields: true
                    foreach:
                      description: Evaluates the expression for its side effect, and ends the branch.
                      x-kubernetes-preserve-unknown-fields: true
                    groupBy:
                      description: Groups records by the expression, for the aggregation that follows. `key` does
                        not repartition.
                      x-kubernetes-preserve-unknown-fields: true
                    join:
                      description: Joins with another stream, a table or a global table.
                      type: object
                      properties:
                        version:
                          description: The version of the stored values' shape. The default is 1. Raise it when
                            an edit changes that shape.
                          type: integer
                          maximum: 10000
                          minimum: 1
                        upgrade:
                          description: Expression over value, key and version that gives an older stored value in
                            the current shape.
                          x-kubernetes-preserve-unknown-fields: true
                        with:
                          description: The name of the stream, table or global table on the right.
                          type: string
                          maxLength: 100
                          pattern: ^[a-zA-Z0-9._-]+$
                        type:
                          description: Which sides give a result even when the other has no match.
                          type: string
                          default: inner
                          enum:
                          - inner
                          - left
                          - outer
                        value:
                          description: Expression over left and right for the result. A side with no match is None.
                          default: '{''left'': left, ''right'': right}'
                          x-kubernetes-preserve-unknown-fields: true
                        store:
                          description: The name of the join's state. A join of a stream with a table needs none.
                          type: string
                          maxLength: 100
                          pattern: ^[a-zA-Z0-9._-]+$
                        before:
                          description: 'For two streams: how much earlier than the left record the right one may
                            be.'
                          type: string
                          maxLength: 16
                          pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                        after:
                          description: 'For two streams: how much later than the left record the right one may be.'
                          type: string
                          maxLength: 16
                          pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                        grace:
                          description: 'For two streams: how long to wait for records that are out of order.'
                          type: string
                          maxLength: 16
                          pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                        lateTopic:
                          description: 'For two streams: the topic that takes records whose window has closed.'
                          type: string
                          maxLength: 249
                          pattern: ^[a-zA-Z0-9._-]+$
                        foreignKey:
                          description: 'For two tables, or a global table: expression over the left value for the
                            right row''s key.'
                          x-kubernetes-preserve-unknown-fields: true
                        until:
                          description: 'For two streams: expression over the left record for the last time at which
                            a right one matches.'
                          x-kubernetes-preserve-unknown-fields: true
                        window:
                          description: 'For two streams: records match if they lie in the same window.'
                          type: object
                          properties:
                            type:
                              description: The kind of window.
                              type: string
                              enum:
                              - tumbling
                            size:
                              description: How long each window is.
                              type: string
                              maxLength: 16
                              pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                            timeZone:
                              description: An IANA name, such as Europe/Berlin. Windows align to its clocks, not
                                to UTC.
                              type: string
                            offset:
                              description: Starts each window this much later.
                              type: string
                              maxLength: 16
                              pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                          required:
                          - type
                          - size
                        resultTime:
                          description: 'For two streams: a result has the later of its two timestamps (latest, the
                            default), or the last time at which its left record could match (end).'
                          type: string
                          enum:
                          - latest
                          - end
                      required:
                      - with
                    map:
                      description: Replaces each key, value or headers.
                      type: object
                      properties:
                        key:
                          description: Expression for the new key.
                          default: key
                          x-kubernetes-preserve-unknown-fields: true
                        value:
                          description: Expression for the new value.
                          default: value
                          x-kubernetes-preserve-unknown-fields: true
                        headers:
                          description: 'Expression for a mapping that replaces the headers. To add one, write {**headers,
                            ''name'': ...}.'
                          x-kubernetes-preserve-unknown-fields: true
                    mapAsync:
                      description: Replaces each value with the result of a call. Many are in flight, and results
                        keep their order.
                      type: object
                      properties:
                        retries:
                          description: How often a call that fails or times out is tried again, with backoff, before
                            it follows onError.
                          type: integer
                          default: 0
                          maximum: 100
                          minimum: 0
                        unavailableOn:
                          description: An exception class, or a tuple of them, that means that the service is down.
                            The task then waits, and no record fails.
                          x-kubernetes-preserve-unknown-fields: true
                        open:
                          description: Expression that opens a client or loads a model, once in each thread. An
                            awaitable is awaited. Expressions see the result as `client`.
                          x-kubernetes-preserve-unknown-fields: true
                        close:
                          description: Expression over client, for when the thread ends.
                          x-kubernetes-preserve-unknown-fields: true
                        value:
                          description: Expression that gives an awaitable of the new value. An expression that blocks
                            instead is run in a thread pool.
                          x-kubernetes-preserve-unknown-fields: true
                        concurrency:
                          description: The most calls that one thread has in flight.
                          type: integer
                          default: 100
                          maximum: 10000
                          minimum: 1
                        timeout:
                          description: How long one try of a call may take.
                          type: string
                          default: 30s
                          maxLength: 16
                          pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                      required:
                      - value
                    mapBatch:
                      description: Replaces the values, a list at a time, as a model or numpy wants them.
                      type: object
                      properties:
                        retries:
                          description: How often a call that fails or times out is tried again, with backoff, before
                            it follows onError.
                          type: integer
                          default: 0
                          maximum: 100
                          minimum: 0
                        unavailableOn:
                          description: An exception class, or a tuple of them, that means that the service is down.
                            The task then waits, and no record fails.
                          x-kubernetes-preserve-unknown-fields: true
                        open:
                          description: Expression that opens a client or loads a model, once in each thread. An
                            awaitable is awaited. Expressions see the result as `client`.
                          x-kubernetes-preserve-unknown-fields: true
                        close:
                          description: Expression over client, for when the thread ends.
                          x-kubernetes-preserve-unknown-fields: true
                        function:
                          description: A function from a list of values to a list of as many results, usually a
                            name in spec.code. It may be async.
                          x-kubernetes-preserve-unknown-fields: true
                        size:
                          description: The most values in a list. No record waits for a list to fill.
                          type: integer
                          default: 1000
                          maximum: 100000
                          minimum: 1
                        concurrency:
                          description: The most lists that one thread has in flight.
                          type: integer
                          default: 1
                          maximum: 10000
                          minimum: 1
                        timeout:
                          description: How long one try of a list may take.
                          type: string
                          default: 5m
                          maxLength: 16
                          pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                      required:
                      - function
                    mapGroupsWithState:
                      description: 'After groupBy: calls a function with each record and its key''s state, for at
                        most one result.'
                      type: object
                      properties:
                        store:
                          description: The name of the step's state. Internal topics are named after it, so keep
                            it when you edit.
                          type: string
                          maxLength: 100
                          pattern: ^[a-zA-Z0-9._-]+$
                        version:
                          description: The version of the stored values' shape. The default is 1. Raise it when
                            an edit changes that shape.
                          type: integer
                          maximum: 10000
                          minimum: 1
                        upgrade:
                          description: Expression over value, key and version that gives an older stored value in
                            the current shape.
                          x-kubernetes-preserve-unknown-fields: true
                        function:
                          description: A function of (key, values, state), usually a name in spec.code.
                          x-kubernetes-preserve-unknown-fields: true
                        timeout:
                          description: The clock of the timeouts that the function sets. eventTime needs a watermark.
                          type: string
                          default: none
                          enum:
                          - none
                          - processingTime
                          - eventTime
                        outputMode:
                          description: Whether results replace earlier ones of their key. Every result is written
                            in both modes.
                          type: string
                          default: update
                          enum:
                          - update
                          - append
                        lateTopic:
                          description: 'With eventTime: the topic that takes records that are behind the watermark.'
                          type: string
                          maxLength: 249
                          pattern: ^[a-zA-Z0-9._-]+$
                      required:
                      - store
                      - function
                    mapValues:
                      description: Replaces each value with the expression's result.
                      x-kubernetes-preserve-unknown-fields: true
                    merge:
                      description: Interleaves the named streams. A single name is merged with the step before.
                      type: array
                      items:
                        type: string
                        maxLength: 100
                        pattern: ^[a-zA-Z0-9._-]+$
                      maxItems: 100
                      minItems: 1
                    peek:
                      description: Evaluates the expression for its side effect, and passes the record on.
                      x-kubernetes-preserve-unknown-fields: true
                    print:
                      description: Writes each record to the log, and passes it on.
                      type: object
                      properties: {}
                    process:
                      description: Runs a processor, which has stores, timers and named children.
                      type: object
                      properties:
                        processor:
                          description: A subclass of headrace.Processor, or a function that makes one, usually a
                            name in spec.code.
                          x-kubernetes-preserve-unknown-fields: true
                        stores:
                          description: 'Its stores: each a name, or {name, type: keyValue, window or session, retention,
                            ttl, version, upgrade}.'
                          type: array
                          default: []
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                          maxItems: 100
                        tables:
                          description: The stores of earlier tables and global tables that it reads, by name.
                          type: array
                          default: []
                          items:
                            type: string
                            maxLength: 100
                            pattern: ^[a-zA-Z0-9._-]+$
                          maxItems: 100
                      required:
                      - processor
                    reduce:
                      description: Folds the values of each group into a table.
                      type: object
                      properties:
                        store:
                          description: The name of the step's state. Internal topics are named after it, so keep
                            it when you edit.
                          type: string
                          maxLength: 100
                          pattern: ^[a-zA-Z0-9._-]+$
                        outputMode:
                          description: update writes each changed row; append writes a window once, when it closes;
                            complete writes every row at each commit that changed any row.
                          type: string
                          default: update
                          enum:
                          - update
                          - append
                          - complete
                        ttl:
                          description: 'With no window: how long after its last record a group''s row is deleted,
                            in event time. Later steps get a tombstone. The default is never.'
                          type: string
                          maxLength: 16
                          pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                        version:
                          description: The version of the stored values' shape. The default is 1. Raise it when
                            an edit changes that shape.
                          type: integer
                          maximum: 10000
                          minimum: 1
                        upgrade:
                          description: Expression over value, key and version that gives an older stored value in
                            the current shape.
                          x-kubernetes-preserve-unknown-fields: true
                        add:
                          description: Expression that folds value into acc. A key's first value becomes acc as
                            it is.
                          x-kubernetes-preserve-unknown-fields: true
                        subtract:
                          description: 'For a regrouped table: expression that takes a row''s old value out of acc.'
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - store
                      - add
                    repartition:
                      description: Spreads the records by key through an internal topic.
                      type: object
                      properties:
                        partitions:
                          description: How many partitions to spread the records over. The default is that of the
                            widest input.
                          type: integer
                          maximum: 10000
                          minimum: 1
                    select:
                      description: Builds each value from the given fields, with one expression for each.
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                    selectKey:
                      description: Replaces each key with the expression's result.
                      x-kubernetes-preserve-unknown-fields: true
                    sink:
                      description: Writes a stream, or a table's updates, to PostgreSQL, to files or to your own
                        class, exactly once.
                      type: object
                      properties:
                        store:
                          description: The sink's name. Its internal topic is named after it, so keep it when you
                            edit.
                          type: string
                          maxLength: 100
                          pattern: ^[a-zA-Z0-9._-]+$
                        postgres:
                          description: Writes to a table of PostgreSQL.
                          type: object
                          properties:
                            key:
                              description: The column, or columns, that take the record's key. A window's start
                                and end follow its key.
                              x-kubernetes-preserve-unknown-fields: true
                            value:
                              description: The column for a value that is not an object, such as a count.
                              type: string
                              default: value
                              maxLength: 200
                              minLength: 1
                            url:
                              description: A libpq URL with no password, or a reference to a whole one, usually
                                under the key uri.
                              x-kubernetes-preserve-unknown-fields: true
                            password:
                              description: The password, where the URL has none, usually under the key password.
                              type: object
                              properties:
                                secret:
                                  description: The name of a Secret in the app's namespace.
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                key:
                                  description: The key in that Secret, where it is not the usual one.
                                  type: string
                                  maxLength: 253
                                  pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                                file:
                                  description: The path of a file, in place of secret.
                                  type: string
                                  maxLength: 4096
                                  minLength: 1
                                env:
                                  description: The name of an environment variable, in place of secret.
                                  type: string
                                  maxLength: 253
                                  minLength: 1
                            table:
                              description: The table as SQL names it, such as shop.orders. It must exist.
                              type: string
                              maxLength: 300
                              minLength: 1
                            mode:
                              description: upsert keeps one row for each key, and deletes it for a null value. It
                                is the default for a table, and append for a stream. If key is not given, upsert
                                matches rows by the table's primary key.
                              type: string
                              enum:
                              - append
                              - upsert
                            columns:
                              description: The only columns to write beside the key's. By default every field needs
                                a column.
                              type: array
                              items:
                                type: string
                                maxLength: 200
                                minLength: 1
                              maxItems: 1600
                              minItems: 1
                          required:
                          - url
                          - table
                        files:
                          description: Writes files, on a disk or on S3.
                          type: object
                          properties:
                            key:
                              description: The column, or columns, that take the record's key. A window's start
                                and end follow its key.
                              x-kubernetes-preserve-unknown-fields: true
                            value:
                              description: The column for a value that is not an object, such as a count.
                              type: string
                              default: value
                              maxLength: 200
                              minLength: 1
                            path:
                              description: A directory, or s3://BUCKET/PREFIX. %Y, %m, %d, %H and %M stand for each
                                record's event time in UTC.
                              type: string
                              maxLength: 1000
                              minLength: 1
                            format:
                              description: JSON lines or Parquet.
                              type: string
                              default: jsonl
                              enum:
                              - jsonl
                              - parquet
                            partitionBy:
                              description: Fields that each add a directory FIELD=VALUE to the path.
                              x-kubernetes-preserve-unknown-fields: true
                            rollAfter:
                              description: How long a partition's records are gathered before they are written.
                              type: string
                              default: 1m
                              maxLength: 16
                              pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                            rollSize:
                              description: Once this many bytes are gathered, they are written without waiting for
                                rollAfter. From 1k to 1Gi.
                              default: 32Mi
                              pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                              x-kubernetes-preserve-unknown-fields: true
                            columns:
                              description: 'For Parquet, the only columns, each with its type: string, binary, bool,
                                int32, int64, float, double, date, timestamp or decimal(P, S). By default each file
                                takes its types from its values.'
                              type: object
                              additionalProperties:
                                type: string
                            s3:
                              description: How to reach S3.
                              type: object
                              properties:
                                endpoint:
                                  description: The address of a store other than Amazon's.
                                  type: string
                                  maxLength: 2048
                                  pattern: ^https?://[^@/\s]+(/[^@\s]*)?$
                                region:
                                  description: The bucket's region.
                                  type: string
                                  maxLength: 100
                                  minLength: 1
                                accessKeyId:
                                  description: Usually under the key AWS_ACCESS_KEY_ID. The default is whatever
                                    the AWS SDK finds.
                                  type: object
                                  properties:
                                    secret:
                                      description: The name of a Secret in the app's namespace.
                                      type: string
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    key:
                                      description: The key in that Secret, where it is not the usual one.
                                      type: string
                                      maxLength: 253
                                      pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                                    file:
                                      description: The path of a file, in place of secret.
                                      type: string
                                      maxLength: 4096
                                      minLength: 1
                                    env:
                                      description: The name of an environment variable, in place of secret.
                                      type: string
                                      maxLength: 253
                                      minLength: 1
                                secretAccessKey:
                                  description: Usually under the key AWS_SECRET_ACCESS_KEY.
                                  type: object
                                  properties:
                                    secret:
                                      description: The name of a Secret in the app's namespace.
                                      type: string
                                      maxLength: 253
                                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                    key:
                                      description: The key in that Secret, where it is not the usual one.
                                      type: string
                                      maxLength: 253
                                      pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                                    file:
                                      description: The path of a file, in place of secret.
                                      type: string
                                      maxLength: 4096
                                      minLength: 1
                                    env:
                                      description: The name of an environment variable, in place of secret.
                                      type: string
                                      maxLength: 253
                                      minLength: 1
                          required:
                          - path
                        class:
                          description: A subclass of headrace.Sink, or a function that makes one, usually a name
                            in spec.code.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - store
                    suppress:
                      description: Holds a table's updates back, and sends one for each key and interval.
                      type: object
                      properties:
                        store:
                          description: The name of the step's state. Internal topics are named after it, so keep
                            it when you edit.
                          type: string
                          maxLength: 100
                          pattern: ^[a-zA-Z0-9._-]+$
                        version:
                          description: The version of the stored values' shape. The default is 1. Raise it when
                            an edit changes that shape.
                          type: integer
                          maximum: 10000
                          minimum: 1
                        upgrade:
                          description: Expression over value, key and version that gives an older stored value in
                            the current shape.
                          x-kubernetes-preserve-unknown-fields: true
                        interval:
                          description: How long, in event time, a key's updates are held from the first of them.
                            Then the latest is sent.
                          type: string
                          maxLength: 16
                          pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                      required:
                      - store
                      - interval
                    to:
                      description: Writes a stream, or a table's updates, to a topic.
                      type: object
                      properties:
                        key:
                          description: How keys are stored in the topic. The default is spec.defaultSerdes.key.
                          type: string
                          enum:
                          - string
                          - json
                          - bytes
                          - int
                          - long
                          - double
                          - avro
                          - protobuf
                          - jsonSchema
                        value:
                          description: How values are stored in the topic. The default is spec.defaultSerdes.value.
                          type: string
                          enum:
                          - string
                          - json
                          - bytes
                          - int
                          - long
                          - double
                          - avro
                          - protobuf
                          - jsonSchema
                        keySchema:
                          description: The same as valueSchema, for keys.
                          x-kubernetes-preserve-unknown-fields: true
                        valueSchema:
                          description: 'For avro, protobuf and jsonSchema: the schema, as text or a mapping. By
                            default, records are read with their writers'' schemas, and written with the latest
                            of the subject <topic>-value.'
                          x-kubernetes-preserve-unknown-fields: true
                        topic:
                          description: The topic to write.
                          type: string
                          maxLength: 249
                          pattern: ^[a-zA-Z0-9._-]+$
                        topicFrom:
                          description: 'In place of topic: expression for the name of each record''s topic. A missing
                            topic is created.'
                          x-kubernetes-preserve-unknown-fields: true
                        maxTopics:
                          description: 'With topicFrom: how many topics the app may choose in all. A record for
                            one more follows onError. The default is 100.'
                          type: integer
                          maximum: 1000
                          minimum: 1
                    toStream:
                      description: Turns a table into the stream of its updates.
                      type: object
                      properties: {}
                    toTable:
                      description: Turns a stream into a table, in which each record replaces the row of its key.
                      type: object
                      properties:
                        store:
                          description: The name of the step's state. Internal topics are named after it, so keep
                            it when you edit.
                          type: string
                          maxLength: 100
                          pattern: ^[a-zA-Z0-9._-]+$
                        ttl:
                          description: How long after its last change a row is deleted, in event time. Later steps
                            get a tombstone. The default is never.
                          type: string
                          maxLength: 16
                          pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                        history:
                          description: How long a row's earlier versions are kept, in event time. A stream's record
                            is then joined with the row as it was at the record's time, and an older row never replaces
                            a newer.
                          type: string
                          maxLength: 16
                          pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                        lateTopic:
                          description: 'With history: the topic that takes records that are older than the history.'
                          type: string
                          maxLength: 249
                          pattern: ^[a-zA-Z0-9._-]+$
                        version:
                          description: The version of the stored values' shape. The default is 1. Raise it when
                            an edit changes that shape.
                          type: integer
                          maximum: 10000
                          minimum: 1
                        upgrade:
                          description: Expression over value, key and version that gives an older stored value in
                            the current shape.
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - store
                    topN:
                      description: Keeps the best values of each group, as a table of lists.
                      type: object
                      properties:
                        store:
                          description: The name of the step's state. Internal topics are named after it, so keep
                            it when you edit.
                          type: string
                          maxLength: 100
                          pattern: ^[a-zA-Z0-9._-]+$
                        outputMode:
                          description: update writes each changed row; append writes a window once, when it closes;
                            complete writes every row at each commit that changed any row.
                          type: string
                          default: update
                          enum:
                          - update
                          - append
                          - complete
                        ttl:
                          description: 'With no window: how long after its last record a group''s row is deleted,
                            in event time. Later steps get a tombstone. The default is never.'
                          type: string
                          maxLength: 16
                          pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                        by:
                          description: 'Expression for a value''s rank: a number, text or a time, or a list of those
                            to break ties.'
                          x-kubernetes-preserve-unknown-fields: true
                        limit:
                          description: How many values each key's list has at most.
                          type: integer
                          maximum: 10000
                          minimum: 1
                        order:
                          description: descending puts the largest first, and ascending the smallest.
                          type: string
                          default: descending
                          enum:
                          - descending
                          - ascending
                      required:
                      - store
                      - by
                      - limit
                    window:
                      description: 'After groupBy: aggregates each window of each key on its own.'
                      type: object
                      properties:
                        type:
                          description: The kind of window.
                          type: string
                          enum:
                          - tumbling
                          - hopping
                          - sliding
                          - session
                          - count
                        size:
                          description: A duration, or a number of records for a count window. A session has none.
                          x-kubernetes-int-or-string: true
                        advance:
                          description: How far apart hopping windows, or overlapping count windows, start.
                          x-kubernetes-int-or-string: true
                        gap:
                          description: The inactivity that ends a session.
                          type: string
                          maxLength: 16
                          pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                        grace:
                          description: How long a window stays open after its end. With no grace and no watermark
                            it never closes.
                          type: string
                          maxLength: 16
                          pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                        lateTopic:
                          description: The topic that takes records whose windows have all closed.
                          type: string
                          maxLength: 249
                          pattern: ^[a-zA-Z0-9._-]+$
                        timeZone:
                          description: An IANA name, such as Europe/Berlin. Tumbling and hopping windows align to
                            its clocks, not to UTC.
                          type: string
                        offset:
                          description: 'Starts tumbling and hopping windows this much later: with 6h, a day runs
                            from 06:00.'
                          type: string
                          maxLength: 16
                          pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                        resultTime:
                          description: 'A result''s timestamp: that of the window''s latest record, or with end,
                            its last millisecond.'
                          type: string
                          default: latest
                          enum:
                          - latest
                          - end
                      required:
                      - type
                  x-kubernetes-validations:
                  - rule: 'size(dyn(self)) == 1 + (has(self.name) ? 1 : 0) + (has(self.from) ? 1 : 0)'
                    message: 'a step has exactly one verb: start each with ''- '', and write {} for no options'
                maxItems: 500
                minItems: 1
              code:
                description: An inline Python module, whose names the topology's expressions can use.
                type: string
                maxLength: 262144
              entrypoint:
                description: A headrace.Topology in the image, or a function that returns one, as package.module:name.
                type: string
                maxLength: 500
                pattern: ^[A-Za-z_][A-Za-z0-9_.]*:[A-Za-z_][A-Za-z0-9_]*$
              image:
                description: The pods' image. The default is the one that the operator was installed with.
                type: string
                maxLength: 1000
                minLength: 1
              requirements:
                description: pip requirements, installed before the app starts. Every pod of a revision gets the
                  same versions.
                type: array
                default: []
                items:
                  type: string
                  maxLength: 1000
                maxItems: 200
              packageIndex:
                description: Where requirements come from. The default is pip's.
                type: object
                properties:
                  username:
                    description: Who the app logs in as.
                    type: string
                    maxLength: 1000
                    minLength: 1
                  usernameFrom:
                    description: Where to read the username, in place of username. In a Secret it is usually under
                      the key username.
                    type: object
                    properties:
                      secret:
                        description: The name of a Secret in the app's namespace.
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      key:
                        description: The key in that Secret, where it is not the usual one.
                        type: string
                        maxLength: 253
                        pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                      file:
                        description: The path of a file, in place of secret.
                        type: string
                        maxLength: 4096
                        minLength: 1
                      env:
                        description: The name of an environment variable, in place of secret.
                        type: string
                        maxLength: 253
                        minLength: 1
                  password:
                    description: That user's password, usually under the key password.
                    type: object
                    properties:
                      secret:
                        description: The name of a Secret in the app's namespace.
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      key:
                        description: The key in that Secret, where it is not the usual one.
                        type: string
                        maxLength: 253
                        pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                      file:
                        description: The path of a file, in place of secret.
                        type: string
                        maxLength: 4096
                        minLength: 1
                      env:
                        description: The name of an environment variable, in place of secret.
                        type: string
                        maxLength: 253
                        minLength: 1
                  url:
                    description: The address of a simple index, as pip's --index-url takes it.
                    type: string
                    maxLength: 2048
                    pattern: ^https?://[^@/\s]+(/[^@\s]*)?$
                  ca:
                    description: The PEM certificates to trust, usually under the key ca.crt. The default is pip's
                      own.
                    type: object
                    properties:
                      secret:
                        description: The name of a Secret in the app's namespace.
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      key:
                        description: The key in that Secret, where it is not the usual one.
                        type: string
                        maxLength: 253
                        pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                      file:
                        description: The path of a file, in place of secret.
                        type: string
                        maxLength: 4096
                        minLength: 1
                      env:
                        description: The name of an environment variable, in place of secret.
                        type: string
                        maxLength: 253
                        minLength: 1
                required:
                - url
              applicationId:
                description: The consumer group's id and the prefix of internal topics. The default is <namespace>.<name>.
                  It cannot change.
                type: string
                maxLength: 100
                pattern: ^[a-zA-Z0-9._-]+$
              parallelism:
                description: How many pods and threads run the app. With autoscale, how many it starts with.
                type: object
                properties:
                  instances:
                    description: How many pods run the app. kubectl scale sets this.
                    type: integer
                    default: 1
                    maximum: 1000
                    minimum: 0
                  threads:
                    description: How many threads each pod runs. A thread is a process, and can use one core. Changing
                      this restarts no pod.
                    type: integer
                    default: 1
                    maximum: 64
                    minimum: 1
                default: {}
              autoscale:
                description: Lets the operator size the app to its load. The size is kept in the status, never in
                  the spec.
                type: object
                properties:
                  instances:
                    description: How many pods the app may have.
                    type: object
                    properties:
                      min:
                        description: The fewest pods. With 0, an idle app sleeps.
                        type: integer
                        default: 1
                        maximum: 1000
                        minimum: 0
                      max:
                        description: The most pods.
                        type: integer
                        default: 8
                        maximum: 1000
                        minimum: 1
                    x-kubernetes-validations:
                    - rule: '!has(self.min) || self.min <= self.max'
                      message: min must not be above max
                    default: {}
                  threads:
                    description: How many threads each pod may run. Threads are added before pods are.
                    type: object
                    properties:
                      min:
                        description: The fewest threads in each pod.
                        type: integer
                        default: 1
                        maximum: 64
                        minimum: 1
                      max:
                        description: The most threads in each pod.
                        type: integer
                        default: 4
                        maximum: 64
                        minimum: 1
                    x-kubernetes-validations:
                    - rule: '!has(self.min) || self.min <= self.max'
                      message: min must not be above max
                    default: {}
                  targetLag:
                    description: How long a record may wait to be processed.
                    type: string
                    default: 30s
                    maxLength: 16
                    pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                    x-kubernetes-validations:
                    - rule: '!self.matches(''^([0-9]{1,10})(ms|s|m|h|d)$'') || !self.endsWith(''d'') && duration(self)
                        >= duration(''1s'') && duration(self) <= duration(''12h'')'
                      message: must be from 1s to 12h
                  targetUtilization:
                    description: The percentage of their time that threads should be busy after a change of size.
                    type: integer
                    default: 75
                    maximum: 90
                    minimum: 10
                  catchUpTime:
                    description: How soon a backlog should be gone. The default is four times targetLag.
                    type: string
                    maxLength: 16
                    pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                    x-kubernetes-validations:
                    - rule: '!self.matches(''^([0-9]{1,10})(ms|s|m|h|d)$'') || !self.endsWith(''d'') && duration(self)
                        >= duration(''1s'') && duration(self) <= duration(''12h'')'
                      message: must be from 1s to 12h
                  scaleDownDelay:
                    description: How long a smaller size must have been enough before the app shrinks to it.
                    type: string
                    default: 10m
                    maxLength: 16
                    pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                    x-kubernetes-validations:
                    - rule: '!self.matches(''^([0-9]{1,10})(ms|s|m|h|d)$'') || !self.endsWith(''d'') && duration(self)
                        >= duration(''1s'') && duration(self) <= duration(''12h'')'
                      message: must be from 1s to 12h
                  sleepAfter:
                    description: With instances.min 0, how long the app must have had no input before its last pod
                      stops.
                    type: string
                    default: 10m
                    maxLength: 16
                    pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                    x-kubernetes-validations:
                    - rule: '!self.matches(''^([0-9]{1,10})(ms|s|m|h|d)$'') || !self.endsWith(''d'') && duration(self)
                        >= duration(''1s'') && duration(self) <= duration(''12h'')'
                      message: must be from 1s to 12h
                  wakeInterval:
                    description: How long a sleeping app waits before it starts a pod to look for new input.
                    type: string
                    default: 5m
                    maxLength: 16
                    pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                    x-kubernetes-validations:
                    - rule: '!self.matches(''^([0-9]{1,10})(ms|s|m|h|d)$'') || !self.endsWith(''d'') && duration(self)
                        >= duration(''1s'') && duration(self) <= duration(''12h'')'
                      message: must be from 1s to 12h
                  adviceOnly:
                    description: Leaves the size to parallelism, and only says in the status and in Events what
                      it should be.
                    type: boolean
                    default: false
              rollout:
                description: How a new revision is tried on one pod, and what happens if it fails.
                type: object
                properties:
                  soak:
                    description: How long the first pod of a revision must run its tasks before the others follow,
                      up to 12h.
                    type: string
                    maxLength: 16
                    pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                    x-kubernetes-validations:
                    - rule: '!self.matches(''^([0-9]{1,10})(ms|s|m|h|d)$'') || !self.endsWith(''d'') && duration(self)
                        >= duration(''0s'') && duration(self) <= duration(''12h'')'
                      message: must be from 0s to 12h
                  progressDeadline:
                    description: How long a rollout may go without progress, its soak included, up to 12h. A restore
                      that advances is progress. The default is soak and 10m more.
                    type: string
                    maxLength: 16
                    pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                    x-kubernetes-validations:
                    - rule: '!self.matches(''^([0-9]{1,10})(ms|s|m|h|d)$'') || !self.endsWith(''d'') && duration(self)
                        >= duration(''1s'') && duration(self) <= duration(''12h'')'
                      message: must be from 1s to 12h
                  maxErrorPercent:
                    description: By how many percentage points the share of records that fail may exceed the old
                      revision's.
                    type: number
                    maximum: 100
                    minimum: 0
                  onFailure:
                    description: Whether the pods of a revision that fails are returned to the last good one, or
                      kept to look at.
                    type: string
                    enum:
                    - revert
                    - pause
              processingGuarantee:
                description: Whether a failure may repeat output. Neither guarantee loses a record.
                type: string
                default: exactly_once_v2
                enum:
                - exactly_once_v2
                - at_least_once
              commitInterval:
                description: How often output, state and input offsets are committed, from 1ms to 5m.
                type: string
                default: 1s
                maxLength: 16
                pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                x-kubernetes-validations:
                - rule: '!self.matches(''^([0-9]{1,10})(ms|s|m|h|d)$'') || !self.endsWith(''d'') && duration(self)
                    >= duration(''1ms'') && duration(self) <= duration(''5m'')'
                  message: must be from 1ms to 5m
              failoverTimeout:
                description: How long a thread that has stopped responding keeps its tasks before they move to other
                  threads, from 1s to 30m. The brokers' group.min.session.timeout.ms, 6s by default, is a lower
                  limit too.
                type: string
                default: 30s
                maxLength: 16
                pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
                x-kubernetes-validations:
                - rule: '!self.matches(''^([0-9]{1,10})(ms|s|m|h|d)$'') || !self.endsWith(''d'') && duration(self)
                    >= duration(''1s'') && duration(self) <= duration(''30m'')'
                  message: must be from 1s to 30m
              standbys:
                description: How many up-to-date copies of each task's stores other instances keep, in other zones
                  and on other nodes where there are any. With one, a lost pod's tasks go on with no restore.
                type: integer
                default: 0
                maximum: 2
                minimum: 0
              stateCleanupDelay:
                description: How long a pod keeps the files of a task that has moved away, in case it comes back.
                type: string
                default: 10m
                maxLength: 16
                pattern: ^([0-9]{1,10})(ms|s|m|h|d)$
              startFrom:
                description: 'Where a stream starts when the app first reads it: earliest, latest, or an ISO 8601
                  time. Tables, and partitions that are added later, start at their first record.'
                type: string
                default: earliest
                maxLength: 64
              optimize:
                description: Whether to fuse stateless steps and share internal topics. Final results are the same.
                type: boolean
                default: true
              defaultSerdes:
                description: How keys and values are stored in topics, where a step does not say.
                type: object
                properties:
                  key:
                    description: How keys are stored in topics.
                    type: string
                    default: string
                    enum:
                    - string
                    - json
                    - bytes
                    - int
                    - long
                    - double
                    - avro
                    - protobuf
                    - jsonSchema
                  value:
                    description: How values are stored in topics.
                    type: string
                    default: json
                    enum:
                    - string
                    - json
                    - bytes
                    - int
                    - long
                    - double
                    - avro
                    - protobuf
                    - jsonSchema
                default: {}
              onError:
                description: 'What happens to a record that cannot be decoded or makes user code raise: fail, skip,
                  or {deadLetterTopic: NAME}.'
                default: fail
                x-kubernetes-preserve-unknown-fields: true
                pattern: ^(fail|skip)$
              maxRecordSize:
                description: 'The largest record that the app writes or repartitions, and the largest row that it
                  stores: bytes, or a quantity such as 5Mi, from 1k to 64Mi. A larger one follows onError.'
                default: 1M
                pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                x-kubernetes-preserve-unknown-fields: true
              discardStores:
                description: Stores and repartition topics that an edit may remove from the topology, though what
                  they hold is then never read again. Their topics are not deleted.
                type: array
                default: []
                items:
                  type: string
                  maxLength: 249
                  pattern: ^[a-zA-Z0-9._-]+$
                maxItems: 500
              queries:
                description: Lets stores be read over HTTP, from any pod. Off unless given.
                type: object
                properties:
                  token:
                    description: 'The bearer token that a request must send: at least 16 characters, usually under
                      the key token.'
                    type: object
                    properties:
                      secret:
                        description: The name of a Secret in the app's namespace.
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      key:
                        description: The key in that Secret, where it is not the usual one.
                        type: string
                        maxLength: 253
                        pattern: ^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$
                      file:
                        description: The path of a file, in place of secret.
                        type: string
                        maxLength: 4096
                        minLength: 1
                      env:
                        description: The name of an environment variable, in place of secret.
                        type: string
                        maxLength: 253
                        minLength: 1
                required:
                - token
              storage:
                description: A persistent volume for each pod's state. Without one, a new pod rebuilds its state
                  from Kafka.
                type: object
                properties:
                  size:
                    description: The size of each pod's volume, such as 10Gi. It can be raised where the StorageClass
                      allows.
                    type: string
                    maxLength: 32
                    pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                    x-kubernetes-validations:
                    - rule: '!quantity(self).isLessThan(quantity(oldSelf))'
                      message: 'a volume cannot shrink: keep the size, or delete the StreamApp but not its topics,
                        and create it again to restore its state from Kafka'
                  storageClassName:
                    description: The volumes' StorageClass. The default is the cluster's.
                    type: string
                    maxLength: 253
                required:
                - size
                x-kubernetes-validations:
                - rule: 'has(self.storageClassName) ? has(oldSelf.storageClassName) && self.storageClassName ==
                    oldSelf.storageClassName : !has(oldSelf.storageClassName)'
                  message: 'storageClassName cannot be changed: delete the StreamApp but not its topics, and create
                    it again to restore its state from Kafka'
                  fieldPath: .storageClassName
              resources:
                description: The compute resources of each pod's container. Caches and queues are sized to fit its
                  memory. With none, it requests 100m of CPU and 256Mi. Write {} for no request.
                type: object
                properties:
                  requests:
                    description: 'What the container is guaranteed, such as {cpu: 500m, memory: 512Mi}.'
                    type: object
                    additionalProperties:
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-preserve-unknown-fields: true
                  limits:
                    description: What the container may use at most.
                    type: object
                    additionalProperties:
                      pattern: ^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-preserve-unknown-fields: true
              env:
                description: Environment variables of each pod's container.
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: The variable's name.
                      type: string
                      maxLength: 253
                      minLength: 1
                    value:
                      description: The variable's value.
                      type: string
                    valueFrom:
                      description: 'A source for the value, as in a Pod: secretKeyRef, configMapKeyRef, fieldRef
                        or resourceFieldRef.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                maxItems: 200
              podTemplate:
                description: Merged over the generated pod template. The app's container is named headrace.
                type: object
                properties:
                  metadata:
                    description: Labels and annotations for each pod.
                    type: object
                    properties:
                      labels:
                        description: Labels to add to each pod.
                        type: object
                        additionalProperties:
                          type: string
                      annotations:
                        description: Annotations to add to each pod.
                        type: object
                        additionalProperties:
                          type: string
                  spec:
                    description: Fields of a PodSpec, such as nodeSelector, tolerations, volumes or imagePullSecrets.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              suspend:
                description: Stops every pod, and keeps the app's state and offsets.
                type: boolean
                default: false
              onDelete:
                description: Whether deleting the StreamApp also deletes its internal topics and its offsets, and
                  so its state. Input and output topics always stay.
                type: string
                default: keepTopics
                enum:
                - keepTopics
                - deleteTopics
            x-kubernetes-validations:
            - rule: has(self.topology) != has(self.entrypoint)
              message: give either topology or entrypoint
            - rule: '!has(self.code) || has(self.topology)'
              message: code serves the expressions of a topology, and cannot go with entrypoint
            - rule: 'has(self.applicationId) ? has(oldSelf.applicationId) && self.applicationId == oldSelf.applicationId
                : !has(oldSelf.applicationId)'
              message: 'applicationId cannot be changed, added or removed: offsets and state are kept under it'
              fieldPath: .applicationId
            - rule: has(self.storage) == has(oldSelf.storage)
              message: 'storage cannot be added or removed: delete the StreamApp but not its topics, and create
                it again to restore its state from Kafka'
              fieldPath: .storage
          status:
            description: What the operator last saw of the app.
            type: object
            properties:
              observedGeneration:
                description: The metadata.generation that this status describes, or -1 until the operator has seen
                  the app.
                type: integer
                format: int64
              phase:
                description: The conditions in one word, for deployment tools.
                type: string
                enum:
                - Progressing
                - Healthy
                - Suspended
                - Failed
              conditions:
                description: Whether the app is accepted, available and ready, and if not, why.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: 'Accepted: the spec is valid and applied. Available: every task is running. Ready:
                        both, and every instance is ready, on the current revision, with the wanted threads. With
                        autoscale also ScalingActive: the load is being measured, and ScalingLimited: the app cannot
                        grow as it needs to. With storage also StorageSized: every claim has spec.storage.size.
                        With standbys also StandbysWarm: each task with stores has that many warm copies. TasksSettled:
                        no task is parked or on the move. The next four are present only while they are true. Reconciling:
                        the phase is Progressing. Stalled: it is Failed. DefaultsPending: the app has yet to take
                        a change of the defaults. Resizing: stores are moving to another number of partitions.'
                      type: string
                      maxLength: 316
                    status:
                      description: Whether the condition holds.
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      description: The cause, as one CamelCase word.
                      type: string
                    message:
                      description: The cause, for people.
                      type: string
                    observedGeneration:
                      description: The metadata.generation that the condition describes.
                      type: integer
                      format: int64
                    lastTransitionTime:
                      description: When status last changed.
                      type: string
                      format: date-time
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - observedGeneration
                  - lastTransitionTime
                maxItems: 32
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - type
              applicationId:
                description: The consumer group's id and the prefix of internal topics.
                type: string
              revision:
                description: The hash of the spec that new pods get. Instance and thread counts are not part of
                  it.
                type: string
              rollouts:
                description: The latest rollouts, oldest first.
                type: array
                items:
                  type: object
                  properties:
                    number:
                      description: It rises with each rollout of the app.
                      type: integer
                    revision:
                      description: The revision that it rolls to.
                      type: string
                    state:
                      description: Canary until one pod has passed its soak, then Progressing, then Complete. Reverted
                        or Paused if it failed, and Superseded if another began first.
                      type: string
                      enum:
                      - Canary
                      - Progressing
                      - Complete
                      - Reverted
                      - Paused
                      - Superseded
                    cause:
                      description: What changed.
                      type: string
                      default: Spec
                      enum:
                      - Spec
                      - InstallationDefaults
                      - NamespaceDefaults
                    startedAt:
                      description: When it began.
                      type: string
                      format: date-time
                    image:
                      description: The image of its pods.
                      type: string
                    message:
                      description: Why it failed.
                      type: string
                    settings:
                      description: A hash of the limits in spec.rollout that it is judged by. If they change, a
                        failed revision is tried again.
                      type: string
                    defaults:
                      description: A hash of the defaults that caused it.
                      type: string
                    inWave:
                      description: Whether the app was healthy when the new defaults reached it, so that this rollout's
                        result decides whether other apps get them.
                      type: boolean
                    soakingSince:
                      description: Since when the canary has run tasks with no fault.
                      type: string
                      format: date-time
                    baseline:
                      description: The percentage of records that failed under the last good revision, by topic
                        or topic/partition.
                      type: object
                      additionalProperties:
                        type: number
                    beforeCanary:
                      description: By container and topic, the records that old pods had taken and failed when the
                        canary began.
                      type: object
                      additionalProperties:
                        type: object
                        additionalProperties:
                          type: array
                          items:
                            type: integer
                            format: int64
                    failsRecords:
                      description: Whether the rollout failed because too many records failed.
                      type: boolean
                    stores:
                      description: The names of its stores.
                      type: array
                      items:
                        type: string
                    storeVersions:
                      description: The version of each of its stores whose version is above 1.
                      type: object
                      additionalProperties:
                        type: integer
                    firstRuntime:
                      description: Whether its pods have the runtime of format 1.
                      type: boolean
                    noReturn:
                      description: Why the operator will not go back to this revision.
                      type: string
                  required:
                  - number
                  - revision
                  - state
                  - startedAt
                maxItems: 10
              selector:
                description: The label selector of the app's pods, for the scale subresource.
                type: string
              instances:
                description: How many pods exist. A pod that is added to stand in for another is not counted.
                type: integer
              readyInstances:
                description: How many pods have all their threads running.
                type: integer
              updatedInstances:
                description: How many pods are on the current revision.
                type: integer
              surgePod:
                description: The pod that is added for the length of a rollout or an eviction.
                type: string
              threads:
                description: How many threads are running or restoring, over all pods.
                type: integer
              tasks:
                description: How many tasks the app has. Absent until a pod has seen the topics.
                type: integer
              runningTasks:
                description: How many tasks are processing records.
                type: integer
              parkedTasks:
                description: How many tasks have failed, and wait to be tried again.
                type: integer
              movingSlots:
                description: How many slots have no owner or are on their way to another. A slot is one partition's
                  tasks.
                type: integer
              resize:
                description: The move of stores to another number of partitions, while one is wanted or under way.
                type: object
                properties:
                  stage:
                    description: Waiting until every thread has the new spec, Copying the rows, Following until
                      their next owners have caught up, Switching, and Finishing while the unused topics are deleted.
                    type: string
                    enum:
                    - Waiting
                    - Copying
                    - Following
                    - Switching
                    - Finishing
                  changes:
                    description: What moves, stores first.
                    type: array
                    default: []
                    items:
                      type: object
                      properties:
                        kind:
                          description: Whether a store or a repartition topic moves.
                          type: string
                          enum:
                          - store
                          - repartition
                        name:
                          description: Its name.
                          type: string
                        before:
                          description: How many partitions it has.
                          type: integer
                        after:
                          description: How many it is to have.
                          type: integer
                      required:
                      - kind
                      - name
                      - before
                      - after
                    maxItems: 32
                  percent:
                    description: 'While Copying: an estimate of how much is done.'
                    type: integer
                  behind:
                    description: 'While Following: how many records the next owners have yet to read.'
                    type: integer
                    format: int64
                  blocked:
                    description: Why the resize does not go on. The app runs on its old partitions meanwhile.
                    type: string
                required:
                - stage
              standbys:
                description: The warm copies that spec.standbys asks for.
                type: object
                properties:
                  wanted:
                    description: spec.standbys for each task that has stores.
                    type: integer
                  warm:
                    description: How many standbys keep up with their changelogs, and could take over at once.
                    type: integer
                  lag:
                    description: How many committed records they have yet to read, in all. Absent while any one's
                      is unknown.
                    type: integer
                    format: int64
                  diskBytes:
                    description: The size of their files.
                    type: integer
                    format: int64
                required:
                - wanted
                - warm
              lag:
                description: How many records wait in input and repartition topics. Absent while any task's lag
                  is unknown.
                type: integer
                format: int64
              secondsBehind:
                description: How long the oldest record in the lag has waited, in seconds.
                type: integer
                format: int64
              rate:
                description: Records a second that the app took from its input topics, over about 30 s. While nothing
                  else in the status changes, it is renewed at most once a minute, and only if it is off by a quarter.
                type: number
              autoscale:
                description: The autoscaler's latest decision, or with adviceOnly its advice.
                type: object
                properties:
                  instances:
                    description: How many pods the app should have.
                    type: integer
                  threads:
                    description: How many threads each pod should run.
                    type: integer
                  reason:
                    description: The kind of decision, as one CamelCase word.
                    type: string
                  message:
                    description: The decision, with the numbers behind it.
                    type: string
                  time:
                    description: When it was made.
                    type: string
                    format: date-time
                  ceiling:
                    description: A temporary limit on the size. It is set when scaling up did not help, and was
                      undone.
                    type: object
                    properties:
                      instances:
                        description: The most pods. Absent where only the pods' CPU was the limit.
                        type: integer
                      threads:
                        description: The most threads in each pod.
                        type: integer
                      until:
                        description: When growth may be tried again.
                        type: string
                        format: date-time
                    required:
                    - threads
                    - until
                  inputPosition:
                    description: The sum of the inputs' end offsets when the app fell asleep, which tells whether
                      more has come.
                    type: integer
                    format: int64
                required:
                - instances
                - threads
                - reason
                - message
                - time
              stateLayouts:
                description: A hash of each set of stores that has run. Going back to such a set needs no discardStores.
                type: array
                items:
                  type: string
                maxItems: 32
              summary:
                description: The fractions that kubectl get shows.
                type: object
                properties:
                  instances:
                    description: Ready instances out of those wanted, such as 2/2.
                    type: string
                  tasks:
                    description: Running tasks out of all, such as 8/8.
                    type: string
                required:
                - instances
            default:
              observedGeneration: -1
