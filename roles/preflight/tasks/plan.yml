---
- name: Read the nodes
  dgx_spark.vllm._look:
    state: facts
  register: _spark_look

- name: Call out on each rail
  dgx_spark.vllm._look:
    state: calling
    by_host: {looks: _spark_look}
  register: _spark_beacon
  when: _spark_look.needs_fabric | default(false)

- name: Trace the cables
  dgx_spark.vllm._look:
    state: traced
    by_host: {started: _spark_beacon}
  register: _spark_survey
  when: _spark_beacon is not skipped

- name: Make the plan
  dgx_spark.vllm._plan:
    state: made
    by_host: {looks: _spark_look, surveys: _spark_survey}
    is_first: "{{ _spark is undefined }}"
  register: _spark
  run_once: true
