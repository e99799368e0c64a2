---
- name: Install packages
  ansible.builtin.include_tasks: packages.yml
  vars:
    _base_packages: "{{ _node.packages }}"
  when: _node.packages | length > 0 and 'haproxy' not in _node.packages

- name: Install packages, HAProxy among them
  ansible.builtin.include_tasks: haproxy.yml
  vars:
    _base_packages: "{{ _node.packages }}"
  when: "'haproxy' in _node.packages"

# A system account, because logind deletes an ordinary user's shared memory at their last logout.
- name: Create the service account
  ansible.builtin.user:
    name: "{{ _spark.layout.user }}"
    comment: vLLM server
    system: true
    home: "{{ _spark.layout.data_dir }}/home"
    create_home: false
    shell: /usr/sbin/nologin
  when: _node.needs_account

- name: Make the folders and install the runtime
  dgx_spark.vllm._node:
    state: present
