---
# The collection as owners get it, under the oldest and the newest ansible-core.
scenario:
  test_sequence: [verify]
