# An outline for templates/_dashboard.tpl. A query's key is its legend, and $APP selects the chosen app.
uid: headrace-app
title: Headrace app
variables:
  - {name: namespace, query: "label_values(headrace_operator_wanted_instances, namespace)"}
  - {name: app, query: 'label_values(headrace_operator_wanted_instances{namespace="$namespace"}, app)'}
annotations:
  - name: Rollouts
    color: purple
    title: "Revision {{revision}}: {{state}}"
    query: >-
      max by (revision, state) (headrace_operator_rollout{$APP})
      unless max by (revision, state) (headrace_operator_rollout{$APP} offset 30s)
  - name: Scaling
    color: blue
    title: "Scaled to {{threads}} threads"
    query: >-
      count_values("threads",
      max(headrace_operator_wanted_threads{$APP}) != max(headrace_operator_wanted_threads{$APP} offset 30s))
rows:
  - type: stat
    panels:
      - title: Status
        description: The reason of the condition Ready.
        showsLegend: true
        queries: {"{{reason}}": 'max by (reason) (headrace_operator_condition{$APP, type="Ready"})'}
      - title: Rollout
        showsLegend: true
        queries: {"{{revision}} {{state}}": "max by (revision, state) (headrace_operator_rollout{$APP})"}
      - title: Behind
        description: How long the oldest unprocessed record has waited.
        unit: s
        noValue: Unknown
        queries: {behind: "max(headrace_operator_lag_seconds{$APP})"}
      - title: Lag
        description: Over every partition, or else unknown.
        noValue: Unknown
        queries: {records: "max(headrace_operator_lag_records{$APP})"}
      - title: Records in
        unit: cps
        queries: {in: 'sum(rate(headrace_records_consumed_total{$APP, role!="repartition"}[$__rate_interval]))'}
      - title: Ready instances
        queries: {ready: "sum(headrace_ready{$APP})"}
      - title: Threads with a problem
        description: kubectl describe streamapp gives the message.
        warnFrom: 1
        queries: {problems: "sum(headrace_thread_problems{$APP} or 0 * headrace_ready{$APP})"}
      - title: Hot partitions
        description: Partitions that bring more work than one thread can do.
        warnFrom: 1
        queries: {hot: "max(headrace_operator_hot_partitions{$APP})"}

  - title: Lag
    panels:
      - title: Seconds behind
        description: How long the oldest unprocessed record has waited, against autoscale.targetLag. A gap means unknown.
        unit: s
        queries:
          "{{topic}}": max by (topic) (headrace_lag_seconds{$APP}) and on () max(headrace_operator_lag_known{$APP}) == 1
          target: max(headrace_operator_target_lag_seconds{$APP})
      - title: Partitions whose lag is unknown
        description: Those that no running thread holds, or whose brokers do not answer.
        noValue: All
        queries:
          unknown: >-
            clamp_min(max(headrace_input_partitions{$APP})
            - (count(max by (topic, partition) (headrace_lag_records{$APP})) or vector(0)), 0)
      - title: Lag of the ten slowest known partitions
        queries:
          "{{topic}} {{partition}}": topk(10, max by (topic, partition) (headrace_lag_records{$APP}))
      - title: Event-time delay
        description: How far event time is behind the clock. Windows close this much later.
        unit: s
        queries:
          "{{topic}}": max by (topic) (headrace_event_time_delay_seconds{$APP})

  - title: Throughput
    panels:
      - title: Records in
        unit: cps
        queries:
          "{{topic}}": sum by (topic) (rate(headrace_records_consumed_total{$APP, role!="repartition"}[$__rate_interval]))
      - title: Records out
        unit: cps
        queries:
          "{{topic}}": sum by (topic) (rate(headrace_records_produced_total{$APP, role!~"repartition|changelog"}[$__rate_interval]))
      - title: Internal records
        description: What the app writes to its own repartition topics and changelogs.
        unit: cps
        queries:
          "{{topic}}": sum by (topic) (rate(headrace_records_produced_total{$APP, role=~"repartition|changelog"}[$__rate_interval]))
      - title: Bytes
        description: Of values, before compression, with internal topics.
        unit: binBps
        queries:
          in: sum(rate(headrace_consumed_bytes_total{$APP}[$__rate_interval]))
          out: sum(rate(headrace_produced_bytes_total{$APP}[$__rate_interval]))

  - title: Steps
    panels:
      - title: Share of time, the ten slowest steps
        description: Of all threads' time, by sampling. headrace profile names the lines.
        unit: percentunit
        queries:
          "{{step}}": >-
            topk(10, sum by (step) (rate(headrace_step_seconds_total{$APP}[$__rate_interval])))
            / on () group_left () (sum(rate(headrace_step_seconds_total{$APP}[$__rate_interval]))
            + sum(rate(headrace_activity_seconds_total{$APP}[$__rate_interval])) > 0)
      - title: Share of time outside the steps
        description: Fetching includes waiting for records, so it is the time to spare.
        unit: percentunit
        queries:
          "{{activity}}": >-
            sum by (activity) (rate(headrace_activity_seconds_total{$APP}[$__rate_interval]))
            / on () group_left () (sum(rate(headrace_step_seconds_total{$APP}[$__rate_interval]))
            + sum(rate(headrace_activity_seconds_total{$APP}[$__rate_interval])) > 0)
      - title: Event-time delay, the ten latest steps
        description: How far a step's earliest clock is behind. headrace top names the partition that holds it.
        unit: s
        queries:
          "{{step}}": topk(10, max by (step) (headrace_step_time_delay_seconds{$APP}))

  - panels:
      - title: Records into each step
        unit: cps
        queries:
          "{{step}}": sum by (step) (rate(headrace_step_records_in_total{$APP}[$__rate_interval]))
      - title: Records out of each step
        unit: cps
        queries:
          "{{step}}": sum by (step) (rate(headrace_step_records_out_total{$APP}[$__rate_interval]))

  - title: Size
    panels:
      - title: Instances
        queries:
          wanted: max(headrace_operator_wanted_instances{$APP})
          ready: max(headrace_operator_ready_instances{$APP})
          "on {{revision}}": max by (revision) (headrace_operator_revision_instances{$APP})
      - title: Threads
        queries:
          wanted: max(headrace_operator_wanted_threads{$APP})
          running: max(headrace_operator_running_threads{$APP})
      - title: Busy
        description: The share of its time that a thread processes and commits. One far above the mean means skew.
        unit: percentunit
        queries:
          mean: >-
            sum(rate(headrace_busy_seconds_total{$APP}[$__rate_interval]))
            / (sum(headrace_threads{$APP, state=~"running|restoring"}) > 0)
          busiest thread: max(rate(headrace_busy_seconds_total{$APP}[$__rate_interval]))
      - title: CPU
        description: Cores that threads use, and how long their work waits for one. Waiting means a full node, or limits.cpu.
        queries:
          "used, {{pod}}": sum by (pod) (rate(headrace_cpu_seconds_total{$APP}[$__rate_interval]))
          "waiting, {{pod}}": sum by (pod) (rate(headrace_cpu_wait_seconds_total{$APP}[$__rate_interval]))

  - title: Commits and recovery
    panels:
      - title: Commit time
        unit: s
        queries:
          median: >-
            histogram_quantile(0.5,
            sum by (le) (rate(headrace_commit_duration_seconds_bucket{$APP}[$__rate_interval])))
          99th percentile: >-
            histogram_quantile(0.99,
            sum by (le) (rate(headrace_commit_duration_seconds_bucket{$APP}[$__rate_interval])))
      - title: Interruptions
        unit: cpm
        queries:
          aborts: 60 * sum(rate(headrace_aborts_total{$APP}[$__rate_interval]))
          rebalances: 60 * sum(rate(headrace_rebalances_total{$APP}[$__rate_interval]))
          thread restarts: 60 * sum(rate(headrace_thread_restarts_total{$APP}[$__rate_interval]))
          memory kills: >-
            60 * (sum(rate(headrace_out_of_memory_kills_total{$APP}[$__rate_interval]))
            + sum(rate(headrace_operator_out_of_memory_kills_total{$APP}[$__rate_interval])))
      - title: Restore
        queries:
          "records left, {{pod}}": sum by (pod) (headrace_restore_remaining_records{$APP})
          rows left to copy in a resize: sum(headrace_resize_remaining_rows{$APP})
          records a second: sum(rate(headrace_records_restored_total{$APP}[$__rate_interval]))

  - title: Standbys and moves
    panels:
      - title: Standbys
        description: Copies of tasks on other instances. A warm one can take over with no restore.
        queries:
          wanted: max(headrace_operator_wanted_standbys{$APP})
          "{{state}}": sum by (state) (headrace_standby_tasks{$APP})
      - title: Standby lag
        queries:
          "{{pod}}": sum by (pod) (headrace_standby_lag_records{$APP})
      - title: Standby disk
        unit: bytes
        queries:
          "{{pod}}": sum by (pod) (headrace_standby_disk_bytes{$APP})
      - title: Moves and parked tasks
        description: A parked task has failed, and waits to be tried again.
        queries:
          slots on the move: max(headrace_operator_moving_slots{$APP})
          incoming tasks: sum(headrace_incoming_tasks{$APP})
          slots moved a minute: 60 * sum(rate(headrace_slots_moved_total{$APP}[$__rate_interval]))
          parked tasks: sum(headrace_tasks{$APP, state="parked"})

  - title: State
    panels:
      - title: Store size
        description: Only while every task runs, since only those are measured.
        unit: bytes
        queries:
          "{{store}}": >-
            sum by (store) (headrace_store_size_bytes{$APP})
            and on () max(headrace_operator_condition{$APP, type="Available"}) == 1
      - title: Cache hits
        description: The share of reads that did not go to RocksDB. The first read of a new key always does.
        unit: percentunit
        queries:
          "{{store}}": >-
            sum by (store) (rate(headrace_cache_hits_total{$APP}[$__rate_interval]))
            / (sum by (store) (rate(headrace_cache_hits_total{$APP}[$__rate_interval])
            + rate(headrace_cache_misses_total{$APP}[$__rate_interval])) > 0)
      - title: Memory of caches and queues
        unit: bytes
        queries:
          "{{use}}": sum by (use) (headrace_memory_bytes{$APP})
          budget: sum(headrace_memory_budget_bytes{$APP})

  - title: Records left out
    panels:
      - title: Errors
        unit: cps
        queries:
          "{{step}}": sum by (step) (rate(headrace_record_errors_total{$APP}[$__rate_interval])) > 0
          dead letters: sum(rate(headrace_dead_letters_total{$APP}[$__rate_interval]))
      - title: Late records
        unit: cps
        queries:
          "{{step}}": sum by (step) (rate(headrace_late_records_total{$APP}[$__rate_interval]))
      - title: Null and duplicate records
        unit: cps
        queries:
          "null, {{step}}": sum by (step) (rate(headrace_records_dropped_total{$APP}[$__rate_interval]))
          "duplicate, {{step}}": sum by (step) (rate(headrace_duplicate_records_total{$APP}[$__rate_interval]))
