---
# For `promtool test rules`. Each alert has series that fire it, and some that come close.
rule_files: [../../roles/_monitoring/files/alerts.yml]
evaluation_interval: 1m
tests:
  - name: A crash is told for 15 minutes, and a reboot or an old count not at all
    interval: 1m
    input_series:
      - {series: 'sparks_deployment_restarts_total{deployment="a",cause="crash"}', values: 0+0x4 1+0x30}
      - {series: 'sparks_deployment_restarts_total{deployment="a",cause="stopped"}', values: 0+0x4 1+0x30}
      - {series: 'sparks_deployment_restarts_total{deployment="a",cause="stall"}', values: 7+0x35}
    alert_rule_test:
      - {alertname: SparksDeploymentRestarted, eval_time: 4m}
      - alertname: SparksDeploymentRestarted
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, deployment: a, cause: crash}
            exp_annotations: {summary: a was restarted (crash). --tags status says why.}
      - {alertname: SparksDeploymentRestarted, eval_time: 21m}

  - name: A deployment that has given up is told at once, and one that goes round its phases after 30 minutes
    interval: 1m
    input_series:
      - {series: 'sparks_deployment_phase{deployment="gone",phase="failed"}', values: 0 1+0x40}
      - {series: 'sparks_deployment_phase{deployment="loop",phase="serving"}', values: 0+0x40}
      - {series: 'sparks_deployment_phase{deployment="loop",phase="waiting"}', values: 1+0x20 0+0x20}
      - {series: 'sparks_deployment_phase{deployment="loop",phase="loading"}', values: 0+0x20 1+0x20}
      - {series: 'sparks_deployment_phase{deployment="slow",phase="serving"}', values: 0+0x25 1+0x15}
      - {series: 'sparks_deployment_phase{deployment="off",phase="serving"}', values: 0+0x40}
      - {series: 'sparks_deployment_phase{deployment="off",phase="stopped"}', values: 1+0x40}
      - {series: 'sparks_deployment_phase{deployment="tuned",phase="serving"}', values: 0+0x40}
      - {series: 'sparks_deployment_phase{deployment="tuned",phase="tuning"}', values: 1+0x40}
    alert_rule_test:
      - {alertname: SparksDeploymentFailed, eval_time: 0m}
      - alertname: SparksDeploymentFailed
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, deployment: gone, phase: failed}
            exp_annotations: {summary: "gone has given up. Run --tags doctor, and then --tags restart."}
      - {alertname: SparksDeploymentDown, eval_time: 29m}
      - alertname: SparksDeploymentDown
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical, deployment: loop}
            exp_annotations: {summary: loop has not served for 30 minutes. --tags status shows what it waits for.}

  - name: A queue counts once it has lasted
    interval: 1m
    input_series:
      - {series: 'vllm:num_requests_waiting{job="sparks-vllm",deployment="full"}', values: 2+0x20}
      - {series: 'vllm:num_requests_waiting{job="sparks-vllm",deployment="bursts"}', values: 9+0x9 0 9+0x9}
    alert_rule_test:
      - {alertname: SparksRequestsWaiting, eval_time: 14m}
      - alertname: SparksRequestsWaiting
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, deployment: full}
            exp_annotations: {summary: full has had a queue for 15 minutes.}

  - name: A stuck clock is told through the idle time between requests, and one odd sample is not
    interval: 1m
    input_series:
      - {series: 'sparks_gpu_clock_stuck{instance="a"}', values: 1 0 1 0 1 0 1 0+0x20}
      - {series: 'sparks_gpu_clock_stuck{instance="b"}', values: 0 1 0+0x25}
    alert_rule_test:
      - {alertname: SparksGpuClockStuck, eval_time: 5m}
      - alertname: SparksGpuClockStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "The GPU of a is stuck at a low clock. Shut down, and unplug it for a minute."}

  - name: Heat is told, and the power cap is not
    interval: 1m
    input_series:
      - {series: 'sparks_gpu_throttled{instance="a",reason="sw_thermal_slowdown"}', values: 1+0x10}
      - {series: 'sparks_gpu_throttled{instance="a",reason="hw_thermal_slowdown"}', values: 0+0x10}
      - {series: 'sparks_gpu_throttled{instance="b",reason="sw_power_cap"}', values: 1+0x10}
    alert_rule_test:
      - {alertname: SparksGpuHot, eval_time: 4m}
      - alertname: SparksGpuHot
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: The GPU of a is slowed by heat. Give it more air.}

  - name: A rail that is down, and errors that go on, but not one burst of them
    interval: 1m
    input_series:
      - {series: 'sparks_rail_up{instance="a",rail="r0"}', values: 1 1 0+0x20}
      - {series: 'sparks_rail_up{instance="a",rail="r1"}', values: 1+0x22}
      - {series: 'sparks_roce_errors_total{instance="a",rail="r0",counter="symbol_error"}', values: 0+3x20}
      - {series: 'sparks_roce_errors_total{instance="a",rail="r1",counter="out_of_buffer"}', values: 0+0x9 900+0x10}
    alert_rule_test:
      - {alertname: SparksRailDown, eval_time: 2m}
      - alertname: SparksRailDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, rail: r0}
            exp_annotations: {summary: r0 of a has no carrier. Check the cable and its other end.}
      - {alertname: SparksRoceErrors, eval_time: 9m}
      - alertname: SparksRoceErrors
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, rail: r0}
            exp_annotations: {summary: r0 of a keeps losing packets. Check the cable and the switch.}

  - name: Memory and disk, of Sparks alone
    interval: 1m
    input_series:
      - {series: 'node_memory_MemAvailable_bytes{job="sparks-node",instance="a"}', values: 2.2e9+0x2 2.1e9+0x9}
      - {series: 'node_memory_MemAvailable_bytes{job="node",instance="router"}', values: 1000+0x12}
      - {series: 'sparks_data_disk_free_bytes{instance="a"}', values: 10700000000+0x12}
      - {series: 'sparks_data_disk_free_bytes{instance="b"}', values: 10800000000+0x12}
    alert_rule_test:
      - {alertname: SparksMemoryLow, eval_time: 3m}
      - alertname: SparksMemoryLow
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: sparks-node, instance: a}
            exp_annotations: {summary: "a has under 2 GiB of memory left, and a Spark that runs out freezes."}
      - {alertname: SparksDiskLow, eval_time: 4m}
      - alertname: SparksDiskLow
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a has under 10 GiB left on the disk that holds the models.}

  - name: A node that is down has that one alert, and a collector can fail, hang or be gone
    interval: 1m
    input_series:
      - {series: 'up{job="sparks-node",instance="off"}', values: 0+0x10}
      - {series: 'up{job="sparks-vllm",instance="loading"}', values: 0+0x10}
      - {series: 'up{job="sparks-node",instance="gone"}', values: 1+0x10}
      - {series: 'up{job="sparks-node",instance="well"}', values: 1+0x10}
      - {series: 'sparks_collector_success{instance="well",source="gpu"}', values: 1+0x10}
      - {series: 'node_time_seconds{job="sparks-node",instance="well"}', values: 9000+60x10}
      - {series: 'node_textfile_mtime_seconds{job="sparks-node",instance="well",file="gpu"}', values: 8996+60x10}
      - {series: 'up{job="sparks-node",instance="hung"}', values: 1+0x10}
      - {series: 'sparks_collector_success{instance="hung",source="gpu"}', values: 1+0x10}
      - {series: 'node_time_seconds{job="sparks-node",instance="hung"}', values: 0+60x10}
      - {series: 'node_textfile_mtime_seconds{job="sparks-node",instance="hung",file="gpu"}', values: 0+0x10}
      - {series: 'node_textfile_mtime_seconds{job="sparks-node",instance="hung",file="disk"}', values: 0+60x10}
      - {series: 'up{job="sparks-node",instance="error"}', values: 1+0x10}
      - {series: 'sparks_collector_success{instance="error",source="gpu"}', values: 0+0x10}
      - {series: 'sparks_collector_success{instance="error",source="disk"}', values: 1+0x10}
      - {series: 'node_time_seconds{job="sparks-node",instance="error"}', values: 0+60x10}
      - {series: 'node_textfile_mtime_seconds{job="sparks-node",instance="error",file="gpu"}', values: 0+60x10}
    alert_rule_test:
      - {alertname: SparksNodeDown, eval_time: 1m}
      - alertname: SparksNodeDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: sparks-node, instance: "off"}
            exp_annotations: {summary: off does not answer.}
      - {alertname: SparksCollectorFailing, eval_time: 1m}
      - alertname: SparksCollectorFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: sparks-node, instance: gone}
            exp_annotations: {summary: Some metrics of gone are missing or old. See --tags logs.}
          - exp_labels: {severity: warning, job: sparks-node, instance: hung}
            exp_annotations: {summary: Some metrics of hung are missing or old. See --tags logs.}
          - exp_labels: {severity: warning, job: sparks-node, instance: error}
            exp_annotations: {summary: Some metrics of error are missing or old. See --tags logs.}

  - name: vLLM's metrics are missed only while it serves
    interval: 1m
    input_series:
      - {series: 'sparks_deployment_phase{deployment="a",phase="serving"}', values: 1+0x10}
      - {series: 'up{job="sparks-vllm",deployment="a"}', values: 0+0x10}
      - {series: 'sparks_deployment_phase{deployment="b",phase="serving"}', values: 1+0x10}
      - {series: 'up{job="sparks-vllm",deployment="b"}', values: 1+0x10}
      - {series: 'sparks_deployment_phase{deployment="c",phase="serving"}', values: 0+0x10}
      - {series: 'up{job="sparks-vllm",deployment="c"}', values: 0+0x10}
    alert_rule_test:
      - {alertname: SparksVllmUnread, eval_time: 4m}
      - alertname: SparksVllmUnread
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, deployment: a, phase: serving}
            exp_annotations: {summary: "a serves, but Prometheus cannot read its metrics. Its Targets page says why."}

  - name: A certificate is told 21 days ahead, and more loudly once it has expired
    interval: 1m
    input_series:
      - {series: 'sparks_certificate_expiry_timestamp_seconds{instance="soon"}', values: 600+0x20}
      - {series: 'sparks_certificate_expiry_timestamp_seconds{instance="later"}', values: 1900800+0x20}
    alert_rule_test:
      - alertname: SparksCertificateExpiring
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: soon}
            exp_annotations:
              summary: The gateway's certificate expires within 21 days. --tags status says how to renew it.
      - {alertname: SparksCertificateExpired, eval_time: 5m}
      - {alertname: SparksCertificateExpiring, eval_time: 11m}
      - alertname: SparksCertificateExpired
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, instance: soon}
            exp_annotations:
              summary: The gateway's certificate has expired, so clients refuse it. --tags status says how to renew it.
