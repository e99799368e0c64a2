---
- name: Stop the server, also for the next boot
  dgx_spark.vllm._deployment:
    name: "{{ item }}"
    state: stopped
    plan: "{{ _spark }}"
  loop: "{{ _spark.deployments | list }}"
