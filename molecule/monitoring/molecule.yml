---
# Monitoring is turned on beside a running server and an owner's own exporter, and off again. `faults` fires its alerts.
scenario:
  test_sequence: [verify]
