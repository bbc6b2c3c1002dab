# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: the first Xid of any code fires, and passes
    interval: 1m
    input_series:
      # A code with a series from the start.
      - {series: 'gpuvigil_xid_errors_total{instance="a", gpu="0", xid="13"}', values: 0x14 1x20}
      - {series: 'gpuvigil_xid_errors_total{instance="a", gpu="0", xid="79"}', values: 0x35}
      - {series: 'gpuvigil_gpu_xids_total{instance="a", gpu="0"}', values: 0x14 1x20}
      # A code whose series begins with the Xid, beside an old one.
      - {series: 'gpuvigil_xid_errors_total{instance="a", gpu="1", xid="140"}', values: _x15 1x20}
      - {series: 'gpuvigil_xid_errors_total{instance="a", gpu="1", xid="43"}', values: 2x35}
      - {series: 'gpuvigil_gpu_xids_total{instance="a", gpu="1"}', values: 2x14 3x20}
    alert_rule_test:
      - {alertname: GpuXid, eval_time: 14m}
      - alertname: GpuXid
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: a, gpu: 0, xid: 13, severity: info}
            exp_annotations: {summary: a GPU 0 logged Xid 13}
          - exp_labels: {instance: a, gpu: 1, xid: 140, severity: info}
            exp_annotations: {summary: a GPU 1 logged Xid 140}
      - {alertname: GpuXid, eval_time: 26m}

  - name: old Xids stay silent on a first scrape, after a gap, and when a reboot clears them
    interval: 1m
    input_series:
      - {series: 'gpuvigil_xid_errors_total{instance="a", gpu="0", xid="31"}', values: 4x4 _x20 4x4 0x5}
      - {series: 'gpuvigil_gpu_xids_total{instance="a", gpu="0"}', values: 4x4 _x20 4x4 0x5}
    alert_rule_test:
      - {alertname: GpuXid, eval_time: 2m}
      - {alertname: GpuXid, eval_time: 27m}
      - {alertname: GpuXid, eval_time: 32m}

  - name: an Xid from before the first scrape fires with the severity of its finding
    interval: 1m
    input_series:
      - series: gpuvigil_finding_active{instance="a", gpu="0", rule="xid", code="13", severity="info", action="restart-app"}
        values: 1x5
      - series: gpuvigil_finding_active{instance="a", gpu="1", rule="xid", code="999", severity="warning", action="watch"}
        values: 1x5
      - series: gpuvigil_finding_active{instance="a", rule="xid", code="154", severity="critical", action="reboot-node"}
        values: 1 1 stale
      # The same Xid 13, seen by the counter too, is still one alert.
      - {series: 'gpuvigil_xid_errors_total{instance="a", gpu="0", xid="13"}', values: 1+1x5}
    alert_rule_test:
      - &program_fault
        alertname: GpuXid
        eval_time: 0m
        exp_alerts:
          - exp_labels: {instance: a, gpu: 0, xid: 13, severity: info}
            exp_annotations: {summary: a GPU 0 logged Xid 13}
      - {<<: *program_fault, eval_time: 3m}
      - alertname: GpuXidFault
        eval_time: 0m
        exp_alerts:
          - &unknown_xid
            exp_labels: {instance: a, gpu: 1, rule: xid, code: 999, severity: warning, action: watch}
            exp_annotations: {summary: "a GPU 1 has Xid 999. Action: watch"}
          - exp_labels: {instance: a, rule: xid, code: 154, severity: critical, action: reboot-node}
            exp_annotations: {summary: "a has Xid 154. Action: reboot-node"}
      - {alertname: GpuXidFault, eval_time: 2m, exp_alerts: [*unknown_xid]}
      - {alertname: GpuCriticalFinding, eval_time: 0m}

  - name: thermal slowdown fires when the agent opens it, also folded, and other slowdowns do not
    interval: 1m
    input_series:
      - series: gpuvigil_finding_active{instance="a", gpu="0", rule="thermal-slowdown", code="software", severity="warning"}
        values: _ 1
      - series: gpuvigil_finding_active{instance="a", gpu="1", rule="hw-slowdown", code="thermal", severity="critical"}
        values: _ 1
      - series: gpuvigil_finding_active{instance="a", gpu="2", rule="thermal-slowdown", code="idle", severity="info"}
        values: 1 1
      - series: gpuvigil_finding_active{instance="a", gpu="3", rule="hw-slowdown", code="unexplained", severity="warning"}
        values: 1 1
    alert_rule_test:
      - {alertname: GpuThermalSlowdown, eval_time: 0m}
      - alertname: GpuThermalSlowdown
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: a, gpu: 0, rule: thermal-slowdown, code: software, severity: warning}
            exp_annotations: {summary: a GPU 0 is slowed by heat. Check its cooling}
          - exp_labels: {instance: a, gpu: 1, rule: hw-slowdown, code: thermal, severity: critical}
            exp_annotations: {summary: a GPU 1 is slowed by heat. Check its cooling}
      - {alertname: GpuCriticalFinding, eval_time: 1m}

  - name: memory faults fire without a finding of their own, until the reset
    interval: 1m
    input_series:
      - {series: 'gpuvigil_gpu_uncorrectable_errors_total{instance="a", gpu="0"}', values: 0 2x30 0}
      - {series: 'gpuvigil_gpu_memory_repair_pending{instance="a", gpu="0"}', values: 0 1x30 0}
    alert_rule_test:
      - {alertname: GpuUncorrectableEcc, eval_time: 0m}
      - {alertname: GpuMemoryRepairPending, eval_time: 0m}
      - &uncorrectable
        alertname: GpuUncorrectableEcc
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: a, gpu: 0, severity: critical}
            exp_annotations: {summary: a GPU 0 has had an uncorrectable memory error}
      - {<<: *uncorrectable, eval_time: 31m}
      - alertname: GpuMemoryRepairPending
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: a, gpu: 0, severity: warning}
            exp_annotations: {summary: a GPU 0 has a memory repair that waits for a reset}
      - {alertname: GpuUncorrectableEcc, eval_time: 32m}
      - {alertname: GpuMemoryRepairPending, eval_time: 32m}

  - name: an ECC finding is one alert, whether the counter can be read or not
    interval: 1m
    input_series:
      - {series: 'gpuvigil_gpu_uncorrectable_errors_total{instance="a", gpu="0"}', values: 1 1 stale}
      - series: gpuvigil_finding_active{instance="a", gpu="0", rule="ecc", code="uncorrectable", severity="critical"}
        values: 1x3
    alert_rule_test:
      - *uncorrectable
      - {<<: *uncorrectable, eval_time: 3m}
      - {alertname: GpuCriticalFinding, eval_time: 3m}

  - name: busy with no job fires for a GPU and for a MIG instance, and an idle job does not
    interval: 1m
    input_series:
      - series: gpuvigil_finding_active{instance="a", gpu="0", rule="busy-without-job", severity="warning"}
        values: 1
      - series: gpuvigil_finding_active{instance="a", gpu="1", gpu_instance="2", rule="busy-without-job", severity="warning"}
        values: 1
      - series: gpuvigil_finding_active{instance="a", gpu="2", rule="idle-allocation", severity="info"}
        values: 1
    alert_rule_test:
      - alertname: GpuBusyWithoutJob
        eval_time: 0m
        exp_alerts:
          - exp_labels: {instance: a, gpu: 0, rule: busy-without-job, severity: warning}
            exp_annotations: {summary: a GPU 0 is in use with no job. gpuvigil check names the process}
          - exp_labels: {instance: a, gpu: 1, gpu_instance: 2, rule: busy-without-job, severity: warning}
            exp_annotations: {summary: a GPU 1 instance 2 is in use with no job. gpuvigil check names the process}

  - name: a lost GPU fires as lost, and not again as stale or as a critical finding
    interval: 1m
    input_series:
      - {series: 'gpuvigil_gpu_lost{instance="a", gpu="0"}', values: 0 1x9}
      - {series: 'gpuvigil_gpu_stale{instance="a", gpu="0"}', values: 0 1x9}
      - {series: 'gpuvigil_gpu_lost{instance="a", gpu="1"}', values: 0x10}
      - series: gpuvigil_finding_active{instance="a", gpu="0", rule="gpu-lost", code="hung", severity="critical"}
        values: _ 1x9
    alert_rule_test:
      - {alertname: GpuLost, eval_time: 0m}
      - alertname: GpuLost
        eval_time: 1m
        exp_alerts:
          - exp_labels: {instance: a, gpu: 0, severity: critical}
            exp_annotations: {summary: "a GPU 0 fell off the bus, hangs or cannot be opened"}
      - {alertname: GpuStale, eval_time: 10m}
      - {alertname: GpuCriticalFinding, eval_time: 10m}

  - name: fewer GPUs fire, and an agent that waits for the driver does not
    interval: 1m
    input_series:
      - {series: 'gpuvigil_finding_active{instance="a", rule="gpu-count", code="fewer", severity="critical"}', values: 1}
      - {series: 'gpuvigil_gpus{instance="b"}', values: 0}
      - {series: 'gpuvigil_gpus_expected{instance="b"}', values: 8}
    alert_rule_test:
      - alertname: GpuMissing
        eval_time: 0m
        exp_alerts:
          - exp_labels: {instance: a, rule: gpu-count, code: fewer, severity: critical}
            exp_annotations: {summary: "a has fewer GPUs than before. If that is meant, run gpuvigil agent accept"}
      - {alertname: GpuCriticalFinding, eval_time: 0m}

  - name: the catch-all has the critical findings that no other alert shows
    interval: 1m
    input_series:
      - series: gpuvigil_finding_active{instance="a", gpu="0", rule="row-remap", code="failed", severity="critical", action="replace-gpu"}
        values: 1
      # The log did not say which GPU.
      - series: gpuvigil_finding_active{instance="a", rule="gpu-lost", code="off-bus", severity="critical", action="reboot-node"}
        values: 1
      - {series: 'gpuvigil_finding_active{instance="a", gpu="3", rule="pcie-link", severity="warning"}', values: 1}
    alert_rule_test:
      - alertname: GpuCriticalFinding
        eval_time: 0m
        exp_alerts:
          - exp_labels: {instance: a, gpu: 0, rule: row-remap, code: failed, severity: critical, action: replace-gpu}
            exp_annotations: {summary: "a GPU 0 has row-remap/failed. Action: replace-gpu"}
          - exp_labels: {instance: a, rule: gpu-lost, code: off-bus, severity: critical, action: reboot-node}
            exp_annotations: {summary: "a has gpu-lost/off-bus. Action: reboot-node"}

  - name: a dead agent fires under any job name and for days, and a restart or another target does not
    interval: 1m
    input_series:
      - {series: 'up{job="pods", instance="a"}', values: 1x4 0x1600 1}
      - {series: 'gpuvigil_build_info{job="pods", instance="a", version="1"}', values: 1x4 stale}
      # An upgrade.
      - {series: 'up{job="pods", instance="b"}', values: 1x4 0 0 1x5}
      - {series: 'gpuvigil_build_info{job="pods", instance="b", version="1"}', values: 1x4 stale}
      - {series: 'gpuvigil_build_info{job="pods", instance="b", version="2"}', values: _x7 1x5}
      # Other targets, in the same job and on the same host.
      - {series: 'up{job="pods", instance="web"}', values: 1x4 0x1600}
      - {series: 'up{job="node", instance="a"}', values: 1x4 0x1600}
    alert_rule_test:
      - {alertname: GpuvigilAgentDown, eval_time: 6m}
      - &agent_down
        alertname: GpuvigilAgentDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: pods, instance: a, severity: critical}
            exp_annotations: {summary: "The agent at a does not answer, so its GPUs are not watched"}
      - {<<: *agent_down, eval_time: 26h}
      - {alertname: GpuvigilAgentDown, eval_time: 1606m}

  - name: a blind agent fires once it lasts, and a release only when it is forgotten
    interval: 1m
    input_series:
      - {series: 'gpuvigil_released{instance="a"}', values: 0x60}
      - {series: 'gpuvigil_collector_up{instance="a", collector="kernel_log"}', values: 0x60}
      - {series: 'gpuvigil_collector_up{instance="a", collector="nvml_events"}', values: 0x60}
      - {series: 'gpuvigil_collector_up{instance="a", collector="kubelet"}', values: 0x4 1x55}
      - {series: 'gpuvigil_gpu_stale{instance="a", gpu="0"}', values: 1x60}
      - {series: 'gpuvigil_gpu_lost{instance="a", gpu="0"}', values: 0x60}
      - {series: 'gpuvigil_gpu_stale{instance="a", gpu="1"}', values: 1 1 0x58}
      - {series: 'gpuvigil_gpu_stale{instance="a", gpu="0000:ee:00.0"}', values: 1x60}
      - {series: 'gpuvigil_released{instance="b"}', values: 1x60}
      - {series: 'gpuvigil_collector_up{instance="b", collector="nvml"}', values: 0x60}
      - {series: 'gpuvigil_gpu_stale{instance="b", gpu="0"}', values: 1x60}
    alert_rule_test:
      - {alertname: GpuvigilCollectorDown, eval_time: 4m}
      - alertname: GpuvigilCollectorDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: a, collector: kernel_log, severity: warning}
            exp_annotations: {summary: The collector kernel_log of a is down. The agent's log says why}
      - {alertname: GpuStale, eval_time: 1m}
      - alertname: GpuStale
        eval_time: 2m
        exp_alerts:
          - exp_labels: {instance: a, gpu: 0, severity: warning}
            exp_annotations: {summary: a GPU 0 has no fresh readings}
      - {alertname: GpuvigilLeftReleased, eval_time: 59m}
      - alertname: GpuvigilLeftReleased
        eval_time: 1h
        exp_alerts:
          - exp_labels: {instance: b, severity: warning}
            exp_annotations: {summary: b let go of its GPUs over an hour ago. Run gpuvigil agent resume}
