---
galaxy_info:
  author: The dgx_spark.vllm contributors
  description: Copy files between the nodes, and verify them
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: Ubuntu
      versions: [noble]
