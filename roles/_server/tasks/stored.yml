---
# A switch to a set-up that the nodes have stored.
- name: Stop if there is none to go to
  ansible.builtin.fail:
    msg: "{{ _server_switch.refusal }}"
  run_once: true
  when: _server_switch.refusal | length > 0

- name: Install this collection's runtime, after an upgrade
  ansible.builtin.import_role:
    name: dgx_spark.vllm._base

- name: See to the key and the token
  ansible.builtin.import_tasks: secrets.yml

- name: Switch
  ansible.builtin.import_tasks: main.yml
