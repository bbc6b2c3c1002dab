# Alert rules for gpuvigil agent; docs/alerts.md describes them. They use no DCGM_ series, so they hold with any
# counters file, and they name no scrape job.
#
# A rule that sets no severity has that of the agent's finding. Rules on findings have no `for`: the agent has
# already waited before it opens one, and waits again before it closes it.
groups:
  - name: gpuvigil-gpus
    rules:
      # A rare code has no series before its first Xid, so increase() misses that one. The GPU's total tells such a
      # new series from one that Prometheus merely had not scraped. The finding covers an Xid before the first scrape.
      - alert: GpuXid
        expr: |
          increase(gpuvigil_xid_errors_total[10m]) > 0
          or (
            (gpuvigil_xid_errors_total > 0 unless gpuvigil_xid_errors_total offset 10m)
            and ignoring (xid) increase(gpuvigil_gpu_xids_total[10m]) > 0
          )
          or max without (rule, code, severity, action) (
            label_replace(gpuvigil_finding_active{rule="xid", severity="info"}, "xid", "$1", "code", "(.*)")
          )
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.instance }}{{ with $labels.gpu }} GPU {{ . }}{{ end }} logged Xid {{ $labels.xid }}"

      - alert: GpuXidFault
        expr: gpuvigil_finding_active{rule="xid", severity=~"warning|critical"}
        annotations:
          summary: >-
            {{ $labels.instance }}{{ with $labels.gpu }} GPU {{ . }}{{ end }} has Xid {{ $labels.code }}.
            Action: {{ $labels.action }}

      # The agent opens thermal-slowdown after a minute, and folds it into hw-slowdown once the hardware steps in.
      - alert: GpuThermalSlowdown
        expr: |
          gpuvigil_finding_active{rule="thermal-slowdown", severity!="info"}
          or gpuvigil_finding_active{rule="hw-slowdown", code="thermal"}
        annotations:
          summary: "{{ $labels.instance }} GPU {{ $labels.gpu }} is slowed by heat. Check its cooling"

      # These two read the GPU's own state, since their findings are folded into the Xid that came with them.
      # The ecc finding keeps the alert up while the counter cannot be read.
      - alert: GpuUncorrectableEcc
        expr: |
          gpuvigil_gpu_uncorrectable_errors_total > 0
          or max without (rule, code, severity, action) (gpuvigil_finding_active{rule="ecc"})
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} GPU {{ $labels.gpu }} has had an uncorrectable memory error"

      - alert: GpuMemoryRepairPending
        expr: gpuvigil_gpu_memory_repair_pending == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} GPU {{ $labels.gpu }} has a memory repair that waits for a reset"

      - alert: GpuBusyWithoutJob
        expr: gpuvigil_finding_active{rule="busy-without-job"}
        annotations:
          summary: >-
            {{ $labels.instance }} GPU {{ $labels.gpu }}{{ with $labels.gpu_instance }} instance {{ . }}{{ end }}
            is in use with no job. gpuvigil check names the process

      - alert: GpuLost
        expr: gpuvigil_gpu_lost == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} GPU {{ $labels.gpu }} fell off the bus, hangs or cannot be opened"

      # Unlike gpuvigil_gpus < gpuvigil_gpus_expected, the finding is silent while the agent waits for the driver.
      - alert: GpuMissing
        expr: gpuvigil_finding_active{rule="gpu-count"}
        annotations:
          summary: "{{ $labels.instance }} has fewer GPUs than before. If that is meant, run gpuvigil agent accept"

      # Every critical finding that no rule above reports.
      - alert: GpuCriticalFinding
        expr: |
          gpuvigil_finding_active{severity="critical", rule!~"xid|thermal-slowdown|ecc|gpu-count"}
          unless gpuvigil_finding_active{rule="hw-slowdown", code="thermal"}
          unless gpuvigil_finding_active{rule="gpu-lost", gpu!=""}
        annotations:
          summary: >-
            {{ $labels.instance }}{{ with $labels.gpu }} GPU {{ . }}{{ end }} has {{ $labels.rule }}/{{ $labels.code }}.
            Action: {{ $labels.action }}

  - name: gpuvigil-agent
    rules:
      # A target is an agent if it served gpuvigil_build_info within a day. After that the alert remembers it.
      - alert: GpuvigilAgentDown
        expr: |
          up == 0
          and on (job, instance) (
            last_over_time(gpuvigil_build_info[1d]) or last_over_time(ALERTS{alertname="GpuvigilAgentDown"}[1d])
          )
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The agent at {{ $labels.instance }} does not answer, so its GPUs are not watched"

      # NVML's events only repeat the kernel log, whose collector has an alert of its own.
      - alert: GpuvigilCollectorDown
        expr: |
          gpuvigil_collector_up{collector!="nvml_events"} == 0
          unless on (job, instance) gpuvigil_released == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The collector {{ $labels.collector }} of {{ $labels.instance }} is down. The agent's log says why"

      # A GPU that only the kernel log names has an address in place of an index, and is never sampled.
      - alert: GpuStale
        expr: |
          gpuvigil_gpu_stale{gpu=~"[0-9]+"} == 1
          unless gpuvigil_gpu_lost == 1
          unless on (job, instance) gpuvigil_released == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} GPU {{ $labels.gpu }} has no fresh readings"

      - alert: GpuvigilLeftReleased
        expr: gpuvigil_released == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} let go of its GPUs over an hour ago. Run gpuvigil agent resume"
