---
- name: Read the journals
  dgx_spark.vllm._report:
    state: journal
  register: _spark_journal

- name: Show the logs
  dgx_spark.vllm._report:
    state: logs
    by_host: {journals: _spark_journal}
  run_once: true
