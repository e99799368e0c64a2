---
- name: Tune one deployment
  when: inventory_hostname in _spark.tunes[_tune_name].hosts
  block:
    - name: Store the set-ups that may be tried
      dgx_spark.vllm._tune:
        name: "{{ _tune_name }}"
        state: planned

    # From here on the leader ends the tune by itself, with a set-up that serves.
    - name: Search for the fastest set-up of {{ _tune_name }}
      dgx_spark.vllm._tune:
        name: "{{ _tune_name }}"
        state: finished
      when: inventory_hostname == _spark.tunes[_tune_name].hosts[0] and not ansible_check_mode

    - name: Remove the set-ups that were not kept
      dgx_spark.vllm._tune:
        name: "{{ _tune_name }}"
        state: absent
      when: not ansible_check_mode
