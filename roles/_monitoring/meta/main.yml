---
galaxy_info:
  author: The dgx_spark.vllm contributors
  description: Prometheus, the node exporter and the collector, for vllm_serve
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: Ubuntu
      versions: [noble]
