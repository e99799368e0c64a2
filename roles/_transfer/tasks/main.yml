---
- name: Make a secret for this copy alone
  ansible.builtin.set_fact:
    _transfer_secret: "{{ lookup('ansible.builtin.password', '/dev/null', length=48, chars=['ascii_letters']) }}"
  run_once: true
  no_log: true

- name: Copy over the fabric
  block:
    - name: Offer the files to the nodes that lack them
      dgx_spark.vllm._files:
        state: offered
        folders: "{{ _transfer_folders }}"
        secret: "{{ _transfer_secret }}"
      register: _transfer_offer

    - name: Relay between the nodes that share no cable
      dgx_spark.vllm._files:
        state: relayed
        folders: "{{ _transfer_folders }}"
        secret: "{{ _transfer_secret }}"
        by_host: {offers: _transfer_offer}
      register: _transfer_relay

    - name: Copy and verify the files
      dgx_spark.vllm._files:
        state: copied
        folders: "{{ _transfer_folders }}"
        secret: "{{ _transfer_secret }}"
        by_host: {offers: _transfer_offer, relays: _transfer_relay}
  always:
    - name: Withdraw the offer
      dgx_spark.vllm._files:
        state: withdrawn
        folders: "{{ _transfer_folders }}"
        secret: "{{ _transfer_secret }}"
