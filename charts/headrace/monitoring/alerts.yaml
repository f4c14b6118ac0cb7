# A Prometheus rule file. It needs the labels that the PodMonitors give: job, namespace, pod and app.
groups:
  - name: headrace
    rules:
      - alert: HeadraceAppStalled
        expr: |
          sum by (namespace, app, pod) (headrace_lag_records) > 0
            and sum by (namespace, app, pod) (rate(headrace_commits_total[5m])) == 0
            unless sum by (namespace, app, pod) (headrace_restore_remaining_records) > 0
          or
          sum by (namespace, app, pod) (headrace_restore_remaining_records) > 0
            and sum by (namespace, app, pod) (rate(headrace_records_restored_total[5m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} has records waiting, and makes no progress"
          description: Read the pod's log for failed commits, and look for a step that blocks or a transaction that stays open.

      - alert: HeadraceAppFailing
        expr: sum by (namespace, app, reason) (headrace_thread_problems) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.app }} reports {{ $labels.reason }}"
          description: "`kubectl describe -n {{ $labels.namespace }} streamapp {{ $labels.app }}` gives the cause and the way forward."

      - alert: HeadraceSpecRefused
        expr: max by (namespace, app, reason) (headrace_operator_condition{type="Accepted"}) == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The spec of {{ $labels.namespace }}/{{ $labels.app }} is refused: {{ $labels.reason }}"
          description: "No edit takes effect. `kubectl describe -n {{ $labels.namespace }} streamapp {{ $labels.app }}` names the field."

      - alert: HeadraceRolloutFailed
        expr: max by (namespace, app, revision, state) (headrace_operator_rollout{state=~"Reverted|Paused"})
        labels: {severity: warning}
        annotations:
          summary: "Revision {{ $labels.revision }} of {{ $labels.namespace }}/{{ $labels.app }} has failed: {{ $labels.state }}"
          description: "`headrace rollout status -n {{ $labels.namespace }} {{ $labels.app }}` says why. Fix the spec, or undo it."

      - alert: HeadraceResizeBlocked
        expr: max by (namespace, app) (headrace_operator_condition{type="Resizing", reason="Blocked"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The stores of {{ $labels.namespace }}/{{ $labels.app }} cannot move to their new partitions"
          description: The app runs on its old partitions. The condition Resizing gives the cause and the way forward.

      - alert: HeadraceDefaultsStopped
        expr: count by (reason) (headrace_operator_condition{type="DefaultsPending", reason!="WaitingForWave"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "New defaults do not reach {{ $value }} apps: {{ $labels.reason }}"
          description: The condition DefaultsPending of those apps names the app that failed, or the field at fault.

      - alert: HeadraceLagUnknown
        expr: |
          max by (namespace, app) (headrace_operator_lag_known) == 0
            and max by (namespace, app) (headrace_operator_wanted_instances) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The lag of {{ $labels.namespace }}/{{ $labels.app }} is unknown"
          description: No running thread holds some of its partitions, or the brokers do not answer. Records may be waiting.

      - alert: HeadraceOutOfMemory
        expr: |
          sum by (namespace, app) (increase(headrace_out_of_memory_kills_total[10m])) > 0
          or
          sum by (namespace, app) (increase(headrace_operator_out_of_memory_kills_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.app }} has been killed for want of memory"
          description: Raise resources.limits.memory. If one record causes it, the condition Ready names that record.

      - alert: HeadraceLagAboveTarget
        # An app with no targetLag is held to 5 minutes. One known partition is enough to be above that.
        expr: |
          max by (namespace, app) (headrace_lag_seconds) > (
            max by (namespace, app) (headrace_operator_target_lag_seconds)
            or max by (namespace, app) (0 * headrace_operator_wanted_instances + 300)
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.app }} is {{ $value | humanizeDuration }} behind"
          description: >-
            Raise parallelism or the bounds of autoscale. If there is already a thread for each partition, raise `partitions` of the
            `repartition` before the busy step, or put one there. With autoscale, the condition ScalingLimited names the step and the count.
            More partitions in an input help only the steps before its first store.

      - alert: HeadraceCrashLoop
        # A container that restarts keeps its address, but a pod that is replaced gets a new one.
        expr: |
          sum by (namespace, app, pod) (increase(headrace_thread_restarts_total[10m])) >= 3
          or
          max by (namespace, app, pod) (changes(headrace_start_time_seconds[10m])) >= 3
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} or its threads keep restarting"
          description: Read the pod's log, with --previous too. For a bad record fix the step or set onError; for OOMKilled raise the memory.

      - alert: HeadraceHotPartition
        expr: max by (namespace, app) (headrace_operator_hot_partitions) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.app }} has a partition that one thread cannot keep up with"
          description: More threads will not help. Find the partition with `headrace top`, and spread its keys or aggregate in two stages.

      - alert: HeadraceDeadLetters
        # The second part is for those that a pod wrote before it was first scraped.
        expr: |
          sum by (namespace, app) (
            increase(headrace_dead_letters_total[10m]) > 0
            or (headrace_dead_letters_total > 0 unless last_over_time(headrace_dead_letters_total[1h] offset 10m))
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.app }} has sent records to its dead-letter topic"
          description: "`headrace dead-letters list -n {{ $labels.namespace }} {{ $labels.app }}` groups them by step and cause. Fix that, and then `replay` them."

      - alert: HeadraceInstancesMissing
        # A long restore keeps a pod unready, and is no fault while it moves.
        expr: |
          max by (namespace, app) (headrace_operator_wanted_instances - headrace_operator_ready_instances) > 0
          unless (
            sum by (namespace, app) (rate(headrace_records_restored_total[5m])) > 0
            and sum by (namespace, app) (headrace_restore_remaining_records) > 0
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.app }} has fewer ready instances than it wants"
          description: "`kubectl describe -n {{ $labels.namespace }} streamapp {{ $labels.app }}` says why a pod cannot start."

      - alert: HeadraceStandbysMissing
        expr: max by (namespace, app) (headrace_operator_wanted_standbys - headrace_operator_warm_standbys) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.app }} lacks {{ $value }} warm standbys"
          description: A failover would have to restore. The condition StandbysWarm says whether instances are too few, or copies behind.

      - alert: HeadraceOperatorDown
        expr: absent(headrace_operator_leader == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No Headrace operator answers and holds the Lease
          description: Apps keep running, but are neither scaled nor updated. Look at the operator's pods and their logs.
