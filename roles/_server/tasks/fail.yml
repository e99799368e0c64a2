---
- name: Read the journals
  dgx_spark.vllm._deployment:
    name: "{{ _server_name }}"
    state: logged
    started: "{{ _server_started }}"
  register: _server_log

- name: Show the evidence
  dgx_spark.vllm._deployment:
    state: failed
    step: "{{ _server_step }}"
    failure: "{{ hostvars[_server_target.hosts[0]]._server_outcome.failure }}"
    by_host: {logs: _server_log}
  run_once: true

# The nodes would do this by themselves, but a follower only after minutes.
- name: Start again what had made room
  dgx_spark.vllm._deployment:
    name: "{{ item.name }}"
    state: started
    switch: "{{ item.switch }}"
  loop: "{{ _server_step.displaced }}"
  loop_control:
    label: "{{ item.name }}"
  when: inventory_hostname in item.switch.target.hosts

- name: Stop the nodes that have nothing to go back to
  dgx_spark.vllm._deployment:
    name: "{{ _server_name }}"
    state: stopped
  when: _server_switch.fallback is none or inventory_hostname not in _server_switch.fallback.hosts

- name: Wait for the last set-up that served, and for what had made room
  dgx_spark.vllm._deployment:
    state: returned
    step: "{{ _server_step }}"
  register: _server_return

- name: Name the cause
  dgx_spark.vllm._deployment:
    state: explained
    step: "{{ _server_step }}"
    failure: "{{ hostvars[_server_target.hosts[0]]._server_outcome.failure }}"
    by_host: {logs: _server_log, returns: _server_return}
  register: _server_cause
  run_once: true

- name: Keep the cause for the end of the run
  ansible.builtin.set_fact:
    _server_failures: "{{ _server_failures | default({}) | combine({_server_step.entry: _server_cause.message}) }}"
  run_once: true
