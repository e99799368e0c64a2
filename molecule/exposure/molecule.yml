---
# What a stranger on the management network, or a reader of logs, can get from a cluster that serves.
scenario:
  test_sequence: [verify]
