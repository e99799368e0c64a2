---
- name: Read the journals
  dgx_spark.vllm._report:
    state: journal
  register: _spark_journal

- name: Show the logs
  dgx_spark.vllm._report:
    state: logs
    journals: "{{ ansible_play_hosts | map('extract', hostvars, '_spark_journal') | dgx_spark.vllm._by_host }}"
  run_once: true
