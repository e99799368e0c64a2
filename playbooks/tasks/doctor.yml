---
- name: Try the rails as they are
  when:
    - _spark.fabric is mapping and _spark.followers | length > 0 and not ansible_check_mode
    - _spark.fabric.nodes.values() | selectattr('change') | list | length == 0
  block:
    - name: Listen on each rail
      dgx_spark.vllm._fabric:
        state: listening
      register: _spark_listener

    - name: Send a jumbo ping and open a connection on each rail
      dgx_spark.vllm._fabric:
        state: reachable
        by_host: {listeners: _spark_listener}
      register: _spark_check

    - name: Stop listening
      dgx_spark.vllm._fabric:
        state: stopped

- name: Examine the nodes
  dgx_spark.vllm._report:
    state: examined
  register: _spark_exam

- name: Report
  dgx_spark.vllm._report:
    state: doctor
    by_host: {exams: _spark_exam, listeners: _spark_listener, checks: _spark_check}
  run_once: true
