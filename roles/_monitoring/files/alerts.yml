---
# Managed by dgx_spark.vllm.
groups:
  - name: sparks-serving
    rules:
      # A node's reboot ends the other ranks too, and is no fault.
      - alert: SparksDeploymentRestarted
        expr: increase(sparks_deployment_restarts_total{cause!="stopped"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.deployment }} was restarted ({{ $labels.cause }}). --tags status says why."

      - alert: SparksDeploymentFailed
        expr: sparks_deployment_phase{phase="failed"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.deployment }} has given up. Run --tags doctor, and then --tags restart."

      # A large model's first start takes many minutes.
      - alert: SparksDeploymentDown
        expr: sum by (instance, deployment) (sparks_deployment_phase{phase=~"serving|stopped|tuning|failed"}) == 0
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.deployment }} has not served for 30 minutes. --tags status shows what it waits for."

      - alert: SparksRequestsWaiting
        expr: sum by (deployment) (vllm:num_requests_waiting{job="sparks-vllm"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.deployment }} has had a queue for 15 minutes."

      - alert: SparksCertificateExpiring
        expr: (sparks_certificate_expiry_timestamp_seconds - time()) > 0 < 21 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The gateway's certificate expires within 21 days. --tags status says how to renew it."

      - alert: SparksCertificateExpired
        expr: sparks_certificate_expiry_timestamp_seconds <= time()
        labels: {severity: critical}
        annotations:
          summary: "The gateway's certificate has expired, so clients refuse it. --tags status says how to renew it."

  - name: sparks-hardware
    rules:
      # It shows only while the GPU is busy, and one sample can catch a clock on its way up.
      - alert: SparksGpuClockStuck
        expr: sum_over_time(sparks_gpu_clock_stuck[30m]) >= 4
        labels: {severity: warning}
        annotations:
          summary: "The GPU of {{ $labels.instance }} is stuck at a low clock. Shut down, and unplug it for a minute."

      - alert: SparksGpuHot
        expr: max by (instance) (sparks_gpu_throttled{reason=~".*thermal.*"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The GPU of {{ $labels.instance }} is slowed by heat. Give it more air."

      - alert: SparksRailDown
        expr: sparks_rail_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.rail }} of {{ $labels.instance }} has no carrier. Check the cable and its other end."

      # A rank that dies costs its peers a burst of timeouts. Errors that go on are the link's.
      - alert: SparksRoceErrors
        expr: sum by (instance, rail) (increase(sparks_roce_errors_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.rail }} of {{ $labels.instance }} keeps losing packets. Check the cable and the switch."

      - alert: SparksMemoryLow
        expr: node_memory_MemAvailable_bytes{job="sparks-node"} < 2 * 2^30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has under 2 GiB of memory left, and a Spark that runs out freezes."

      - alert: SparksDiskLow
        expr: sparks_data_disk_free_bytes < 10 * 2^30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has under 10 GiB left on the disk that holds the models."

  - name: sparks-monitoring
    rules:
      # The job sparks is that of an owner's own Prometheus, which alone can see the leader fail.
      - alert: SparksNodeDown
        expr: up{job=~"sparks|sparks-node"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: SparksCollectorFailing
        expr: >-
          up{job="sparks-node"} == 1
          unless on (instance) (
            min by (instance) (sparks_collector_success) == 1
            and on (instance)
            max by (instance) (node_time_seconds{job="sparks-node"})
            - min by (instance) (node_textfile_mtime_seconds{job="sparks-node"}) < 120
          )
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Some metrics of {{ $labels.instance }} are missing or old. See --tags logs."

      - alert: SparksVllmUnread
        expr: >-
          sparks_deployment_phase{phase="serving"} == 1
          unless on (deployment) up{job="sparks-vllm"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.deployment }} serves, but Prometheus cannot read its metrics. Its Targets page says why."
