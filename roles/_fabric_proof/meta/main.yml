---
galaxy_info:
  author: The dgx_spark.vllm contributors
  description: Measure the rails, and prove the fabric with an all-reduce
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: Ubuntu
      versions: [noble]
