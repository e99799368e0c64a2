---
# All that a run does while a follower is away.
- name: Install this collection's runtime, after an upgrade
  ansible.builtin.include_role:
    name: dgx_spark.vllm._base
    apply:
      tags: [always]
  when: inventory_hostname == _spark.leader and _spark.facts[_spark.leader].serve.gateway.is_on

- name: See to the keys and the token
  ansible.builtin.import_tasks: secrets.yml

- name: Spread them
  ansible.builtin.import_tasks: spread.yml

- name: Have the gateway refuse the revoked keys
  dgx_spark.vllm._gateway:
    state: planned
    rollout: revoke
    secrets: "{{ _server_secrets.wanted }}"
  when: inventory_hostname == _spark.leader and _spark.facts[_spark.leader].serve.gateway.is_on

# It must not start at the next boot with the keys that it had.
- name: Keep a gateway that is down from starting
  dgx_spark.vllm._gateway:
    state: stopped
  when: inventory_hostname == _spark.leader and not _spark.facts[_spark.leader].serve.gateway.is_on

# Only now, so that a run which is cut short leaves the next one something to revoke.
- name: Take the revoked keys from the nodes that answer
  dgx_spark.vllm._keys:
    state: present
    secrets: "{{ _server_secrets.wanted }}"

- name: Write the clients' settings
  dgx_spark.vllm._keys:
    state: written
    rollout: revoke
    secrets: "{{ _server_secrets.wanted }}"
    revoked: "{{ _server_secrets.revoked }}"
    owed: "{{ _server_secrets.owed }}"
  run_once: true

- name: End the run with what is left to do
  ansible.builtin.fail:
    msg: "{{ _spark.rollouts.revoke.refusal }}"
  run_once: true
