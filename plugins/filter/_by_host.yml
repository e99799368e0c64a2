---
DOCUMENTATION:
  name: _by_host
  short_description: The results of a private module, by host
  description:
    - Private to the collection's roles. Hosts that skipped the task are left out.
  author: The dgx_spark.vllm contributors
  options:
    _input:
      description: What the task returned on each host.
      type: list
      elements: dict
      required: true

EXAMPLES: |
  - name: Show every node's facts
    ansible.builtin.debug:
      msg: "{{ ansible_play_hosts | map('extract', hostvars, '_spark_look') | dgx_spark.vllm._by_host }}"

RETURN:
  _value:
    description: Each result under its host's name.
    type: dict
