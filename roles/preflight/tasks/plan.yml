---
- name: Read the nodes
  dgx_spark.vllm._look:
    state: facts
  register: _spark_look

- name: Call out on each rail
  dgx_spark.vllm._look:
    state: calling
    looks: "{{ ansible_play_hosts | map('extract', hostvars, '_spark_look') | dgx_spark.vllm._by_host }}"
  register: _spark_beacon
  when: _spark_look.needs_fabric | default(false)

- name: Trace the cables
  dgx_spark.vllm._look:
    state: traced
    started: "{{ ansible_play_hosts | map('extract', hostvars, '_spark_beacon') | dgx_spark.vllm._by_host }}"
  register: _spark_survey
  when: _spark_beacon is not skipped

- name: Make the plan
  dgx_spark.vllm._plan:
    state: made
    looks: "{{ ansible_play_hosts | map('extract', hostvars, '_spark_look') | dgx_spark.vllm._by_host }}"
    surveys: "{{ ansible_play_hosts | map('extract', hostvars, '_spark_survey') | dgx_spark.vllm._by_host }}"
    is_first: "{{ _spark is undefined }}"
  register: _spark
  run_once: true
