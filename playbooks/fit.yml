---
- name: Say what fits on Sparks, with none at hand
  # The leader's variables hold, as in site.yml. The one task runs on the controller, and contacts no node.
  hosts: "{{ groups | dgx_spark.vllm._cluster_hosts | first }}"
  gather_facts: false
  become: false
  tasks:
    - name: Plan for described Sparks
      dgx_spark.vllm._fit:
      tags: [always]
