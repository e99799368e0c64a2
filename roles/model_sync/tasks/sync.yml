---
- name: Reuse the files that the leader has
  dgx_spark.vllm._files:
    state: reused
  register: _model_sync_leader
  when: inventory_hostname == _spark.leader

- name: Reuse the files that the followers have
  dgx_spark.vllm._files:
    state: reused
    leaders: "{{ hostvars[_spark.leader]._model_sync_leader }}"
  register: _model_sync_follower
  when: inventory_hostname != _spark.leader and inventory_hostname in _spark.files.work

- name: Work out where the rest comes from
  dgx_spark.vllm._files:
    state: routed
    leaders: "{{ hostvars[_spark.leader]._model_sync_leader }}"
    by_host: {followers: _model_sync_follower}
  register: _model_sync_route
  run_once: true

- name: Fetch from other nodes what the leader lacks, and what a stored model has lost
  ansible.builtin.include_role:
    name: dgx_spark.vllm._transfer
  vars:
    _transfer_folders: "{{ _model_sync_route.gather }}"
  when: _model_sync_route.gather | length > 0

- name: Download what no node has
  dgx_spark.vllm._files:
    state: downloaded
  when: inventory_hostname == _spark.leader and _model_sync_route.download

- name: Copy the models to the followers
  ansible.builtin.include_role:
    name: dgx_spark.vllm._transfer
  vars:
    _transfer_folders: "{{ _model_sync_route.spread }}"
  when: _model_sync_route.spread | length > 0

- name: Plan again, since a server whose files were repaired must restart
  ansible.builtin.include_role:
    name: dgx_spark.vllm.preflight
    tasks_from: plan
  when: _model_sync_route.repairs and 'vllm_serve' in _spark.selected
