---
- name: Stop the server, also for the next boot
  dgx_spark.vllm._deployment:
    name: "{{ item }}"
    state: stopped
    plan: "{{ _spark }}"
  loop: "{{ _spark.chosen }}"

- name: Stop the gateway with the last of them
  dgx_spark.vllm._gateway:
    state: stopped
    plan: "{{ _spark }}"
  when: _spark.chosen | length == _spark.deployments | length

- name: Name the nodes that may still serve
  dgx_spark.vllm._stopped:
    plan: "{{ _spark }}"
  run_once: true
