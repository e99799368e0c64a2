---
- name: Stop the server, also for the next boot
  dgx_spark.vllm._deployment:
    name: "{{ item }}"
    state: stopped
  loop: "{{ _spark.chosen }}"

- name: Stop the gateway with the last of them
  dgx_spark.vllm._gateway:
    state: stopped
  when: _spark.chosen | length == _spark.deployments | length

- name: Name the nodes that may still serve
  dgx_spark.vllm._deployment:
    state: all_stopped
  run_once: true
