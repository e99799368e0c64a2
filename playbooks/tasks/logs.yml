---
- name: Read the journals
  dgx_spark.vllm._journal:
    plan: "{{ _spark }}"
  register: _spark_journal

- name: Show the logs
  dgx_spark.vllm._logs:
    plan: "{{ _spark }}"
    journals: "{{ ansible_play_hosts | map('extract', hostvars, '_spark_journal') | dgx_spark.vllm._by_host }}"
  run_once: true
