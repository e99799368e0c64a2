---
- name: Bring the model files
  ansible.builtin.debug:
    msg: "{{ _spark.files.summary }}"
  changed_when: not _work.is_whole
  when: inventory_hostname in _spark.files.work
  vars:
    _work: "{{ _spark.files.work[inventory_hostname] }}"
