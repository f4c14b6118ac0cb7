# An outline for templates/_dashboard.tpl. A query's key is its legend, and $FLEET selects the chosen namespaces.
uid: headrace-fleet
title: Headrace fleet
variables:
  - {name: namespace, query: "label_values(headrace_operator_wanted_instances, namespace)", all: true}
annotations:
  - name: Failed rollouts
    color: red
    title: "{{namespace}}/{{app}}: {{state}}"
    query: >-
      max by (namespace, app, revision, state) (headrace_operator_rollout{$FLEET, state=~"Reverted|Paused"})
      unless max by (namespace, app, revision, state) (headrace_operator_rollout{$FLEET} offset 30s)
rows:
  - type: stat
    panels:
      - title: Apps
        queries: {apps: "count(max by (namespace, app) (headrace_operator_wanted_instances{$FLEET}))"}
      - title: Apps that have failed
        description: A refused spec, a failed rollout, or a fault in a pod.
        warnFrom: 1
        queries: {apps: 'sum(headrace_operator_phase{$FLEET, phase="Failed"}) or 0 * count(headrace_operator_phase{$FLEET})'}
      - title: Apps that roll out
        queries:
          apps: count(headrace_operator_rollout{$FLEET, state=~"Canary|Progressing"}) or 0 * count(headrace_operator_phase{$FLEET})
      - title: Apps waiting for new defaults
        queries:
          apps: sum(headrace_operator_condition{$FLEET, type="DefaultsPending"}) or 0 * count(headrace_operator_phase{$FLEET})
      - title: Apps whose lag is unknown
        warnFrom: 1
        queries:
          apps: sum((1 - headrace_operator_lag_known{$FLEET}) * (headrace_operator_wanted_instances{$FLEET} > bool 0))
      - title: Apps over their target lag
        warnFrom: 1
        queries:
          apps: >-
            count(max by (namespace, app) (headrace_lag_seconds{$FLEET})
            > max by (namespace, app) (headrace_operator_target_lag_seconds{$FLEET})) or 0 * count(headrace_operator_phase{$FLEET})
  - type: stat
    panels:
      - title: Apps short of standbys
        warnFrom: 1
        queries:
          apps: sum(headrace_operator_warm_standbys{$FLEET} < bool headrace_operator_wanted_standbys{$FLEET})
      - title: Apps short of instances
        warnFrom: 1
        queries:
          apps: sum(headrace_operator_ready_instances{$FLEET} < bool headrace_operator_wanted_instances{$FLEET})
      - title: Parked tasks
        warnFrom: 1
        queries: {tasks: 'sum(headrace_tasks{$FLEET, state="parked"}) or vector(0)'}
      - title: Ready instances
        queries: {instances: "sum(headrace_operator_ready_instances{$FLEET})"}
      - title: Running threads
        queries: {threads: "sum(headrace_operator_running_threads{$FLEET})"}
      - title: Records in
        unit: cps
        queries: {in: 'sum(rate(headrace_records_consumed_total{$FLEET, role!="repartition"}[$__rate_interval]))'}

  - title: The top ten apps
    panels:
      - title: Seconds behind
        unit: s
        linksToApp: true
        queries:
          "{{namespace}}/{{app}}": topk(10, max by (namespace, app) (headrace_operator_lag_seconds{$FLEET}))
      - title: Records in
        unit: cps
        linksToApp: true
        queries:
          "{{namespace}}/{{app}}": >-
            topk(10, sum by (namespace, app) (rate(headrace_records_consumed_total{$FLEET, role!="repartition"}[$__rate_interval])))
      - title: Busiest thread
        unit: percentunit
        linksToApp: true
        queries:
          "{{namespace}}/{{app}}": >-
            topk(10, max by (namespace, app) (rate(headrace_busy_seconds_total{$FLEET}[$__rate_interval])))
      - title: CPU
        linksToApp: true
        queries:
          "{{namespace}}/{{app}}": topk(10, sum by (namespace, app) (rate(headrace_cpu_seconds_total{$FLEET}[$__rate_interval])))
  - panels:
      - title: Running threads
        linksToApp: true
        queries:
          "{{namespace}}/{{app}}": topk(10, max by (namespace, app) (headrace_operator_running_threads{$FLEET}))
      - title: Threads with a problem
        linksToApp: true
        queries:
          "{{namespace}}/{{app}} {{reason}}": topk(10, sum by (namespace, app, reason) (headrace_thread_problems{$FLEET}))
          all: sum(headrace_thread_problems{$FLEET}) or vector(0)
      - title: Errors
        unit: cps
        linksToApp: true
        queries:
          "{{namespace}}/{{app}}": >-
            topk(10, sum by (namespace, app) (rate(headrace_record_errors_total{$FLEET}[$__rate_interval])))
  - panels:
      - title: Left to restore
        linksToApp: true
        queries:
          "{{namespace}}/{{app}}": topk(10, sum by (namespace, app) (headrace_restore_remaining_records{$FLEET}))
      - title: Store size
        unit: bytes
        linksToApp: true
        queries:
          "{{namespace}}/{{app}}": >-
            topk(10, sum by (namespace, app) (headrace_store_size_bytes{$FLEET})
            and max by (namespace, app) (headrace_operator_condition{$FLEET, type="Available"}) == 1)

  - title: Operator
    panels:
      - title: Reconciles
        unit: ops
        queries:
          "{{result}}": sum by (result) (rate(headrace_operator_reconciles_total[$__rate_interval]))
      - title: Reconcile time
        unit: s
        queries:
          99th percentile: >-
            histogram_quantile(0.99,
            sum by (le) (rate(headrace_operator_reconcile_duration_seconds_bucket[$__rate_interval])))
      - title: Apps that wait for a worker
        queries: {queue: "sum(headrace_operator_queue_depth)"}
      - title: Requests to the API server
        unit: reqps
        queries:
          "{{method}} {{code}}": sum by (method, code) (rate(headrace_operator_api_requests_total[$__rate_interval]))
