---
- name: Read the journals
  dgx_spark.vllm._deployment_log:
    name: "{{ _server_name }}"
    plan: "{{ _spark }}"
    started: "{{ _server_started }}"
  register: _server_log

- name: Name the cause
  dgx_spark.vllm._deployment_failure:
    name: "{{ _server_name }}"
    plan: "{{ _spark }}"
    switch: "{{ _server_switch }}"
    failure: "{{ hostvars[_server_switch.target.leader]._server_outcome.failure }}"
    logs: "{{ ansible_play_hosts | map('extract', hostvars, '_server_log') | dgx_spark.vllm._by_host }}"
  register: _server_failure
  run_once: true

# The nodes would do this by themselves, but a follower only after minutes.
- name: Start again what had made room
  dgx_spark.vllm._deployment:
    name: "{{ item.name }}"
    state: started
    plan: "{{ _spark }}"
    switch: "{{ item.switch }}"
  loop: "{{ _server_step.displaced }}"
  loop_control:
    label: "{{ item.name }}"
  when: inventory_hostname in item.switch.target.hosts

- name: Stop the nodes that have nothing to go back to
  dgx_spark.vllm._deployment:
    name: "{{ _server_name }}"
    state: stopped
    plan: "{{ _spark }}"
  when: inventory_hostname not in _server_failure.remaining

- name: Wait for the last set-up that served
  dgx_spark.vllm._deployment_wait:
    name: "{{ _server_name }}"
    plan: "{{ _spark }}"
    target: "{{ _server_switch.fallback }}"
  register: _server_return
  when: _server_failure.then == 'back' and inventory_hostname == _server_switch.fallback.leader

- name: Wait for what had made room
  dgx_spark.vllm._deployment_wait:
    name: "{{ item.name }}"
    plan: "{{ _spark }}"
    target: "{{ item.switch.target }}"
  loop: "{{ _server_step.displaced }}"
  loop_control:
    label: "{{ item.name }}"
  register: _server_returns
  when: inventory_hostname == item.switch.target.leader

- name: Keep the cause for the end of the run
  ansible.builtin.set_fact:
    _server_failures: "{{ _server_failures | default({}) | combine({_server_step.entry: _server_account}) }}"
  run_once: true
  vars:
    _server_account: |-
      {{ _server_failure.cause }}
      {% if _server_failure.then == 'stay' %}
      This set-up has served before, so the services go on trying. --tags status shows how they fare.
      {% elif _server_failure.then == 'stop' %}
      {% set whose = ' Its' if _server_step.displaced else ' The' %}
      {{ (_server_switch.no_way_back ~ whose ~ ' services are stopped.') | trim }}
      {% elif hostvars[_server_switch.fallback.leader]._server_return.failure is none %}
      The last set-up serves again.
      {% else %}
      {% set relapse = hostvars[_server_switch.fallback.leader]._server_return.failure %}
      The last set-up did not come back either. {{ relapse.reason }} {{ relapse.error }}
      {% endif %}
      {% for one in _server_step.displaced %}
      {% set relapse = hostvars[one.switch.target.leader]._server_returns.results[loop.index0].failure %}
      {% if relapse is none %}
      {{ one.name }}, which had made room for it, serves again.
      {% else %}
      {{ one.name }}, which had made room for it, did not come back. {{ relapse.reason }} {{ relapse.error }}
      {% endif %}
      {% endfor %}
      {{ _server_failure.key_note }}
