---
- name: Install the release everywhere before it becomes current anywhere
  any_errors_fatal: true
  vars:
    _vllm_build_lacking: "{{ hostvars[_spark.leader]._vllm_build_made.lacking }}"
  block:
    - name: Make the release's wheels on the leader
      dgx_spark.vllm._release:
        state: built
      register: _vllm_build_made
      when: inventory_hostname == _spark.leader

    - name: Copy the wheels to the followers
      ansible.builtin.include_role:
        name: dgx_spark.vllm._transfer
      vars:
        _transfer_folders:
          - path: "{{ _spark.release.path }}/wheels"
            source: "{{ _spark.leader }}"
            hosts: "{{ _spark.followers | select('in', _vllm_build_lacking) | list }}"
      when: _spark.followers | select('in', _vllm_build_lacking) | list | length > 0

    - name: Install and verify the release
      dgx_spark.vllm._release:
        state: installed
      when: inventory_hostname in _vllm_build_lacking
