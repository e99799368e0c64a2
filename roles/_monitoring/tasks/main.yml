---
- name: Change monitoring on the nodes that differ from the plan
  ansible.builtin.include_tasks: change.yml
  when: _spark.monitoring.wanted is mapping and inventory_hostname in _spark.monitoring.outdated

- name: Take monitoring away
  dgx_spark.vllm._monitoring:
    state: absent
  when: _spark.monitoring.wanted is not mapping and inventory_hostname in _spark.monitoring.outdated

- name: Wait until Prometheus has read every node
  dgx_spark.vllm._monitoring:
    state: scraping
  when: _spark.monitoring.needs_proof and inventory_hostname == _spark.leader

- name: Write the dashboard and the scrape configuration
  dgx_spark.vllm._monitoring:
    state: written
  when: _spark.monitoring.wanted is mapping
  run_once: true
